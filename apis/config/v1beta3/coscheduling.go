package v1beta3

import v1 "github.com/ebb-scheduler/ebb/apis/config/v1"

// CoschedulingArgs configures the Coscheduling plugin.
type CoschedulingArgs = v1.CoschedulingArgs

// SetDefaults_CoschedulingArgs fills in what the arguments omit.
func SetDefaults_CoschedulingArgs(args *CoschedulingArgs) {
	v1.SetDefaults_CoschedulingArgs(args)
}
