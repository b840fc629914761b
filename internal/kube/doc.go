// Package kube holds helpers for Kubernetes clients and files that know nothing of ebb.
package kube
