// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=github.com/ebb-scheduler/ebb/apis/config
// +k8s:defaulter-gen=TypeMeta

// Package v1 holds the arguments of ebb's plugins as they are written in a
// kubescheduler.config.k8s.io/v1 file, with their defaults.
package v1
