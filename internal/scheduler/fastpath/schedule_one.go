package fastpath

import "k8s.io/klog/v2"

// scoreLogLevel is the verbosity at which upstream logs each plugin's score of each node.
const scoreLogLevel = 10

// logsScores is in a file with the name of upstream's, so that --vmodule gives both one answer.
func logsScores(logger klog.Logger) bool { return logger.V(scoreLogLevel).Enabled() }
