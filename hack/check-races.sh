#!/usr/bin/env bash
# Fails if the race detector has left a report in the folder, other than of two races that are upstream's own:
#
#   - waitingPod.stopWithStatus sets its flag under a read lock, so any two rejections of a pod race.
#   - handleSchedulingFailure hands the nominator a PodInfo that is back in the queue, which may be updating it.
#
# Go's detector has no list of suppressions.
set -euo pipefail

find "${1:?usage: hack/check-races.sh FOLDER}" -type f -exec cat {} + | awk '
	/^WARNING: DATA RACE/ { report = ""; tops = "" }
	{ report = report $0 "\n" }
	access { tops = tops $1 " " }
	{ access = /^(Previous )?([Rr]ead|[Ww]rite) at / }
	/^==========/ && tops != "" {
		rejections = tops ~ /^([^ ]*\(\*waitingPod\)\.stopWithStatus\(\) )+$/
		nomination = tops ~ /\(\*PodInfo\)\.Update\(\)/ && report ~ /AddNominatedPod\(\)/ && report ~ /handleSchedulingFailure\(\)/
		if (!rejections && !nomination) { printf "%s", report; failed = 1 }
		tops = ""
	}
	END { exit failed }'
