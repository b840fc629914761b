// +k8s:deepcopy-gen=package

// Package config holds the arguments of ebb's plugins as the plugins receive
// them: decoded from either version and defaulted. Package v1 documents the fields.
package config
