package testenv

import (
	"regexp"
	"strconv"
)

// SumCounters adds up the series of a /metrics page that start with the prefix.
func (e *Env) SumCounters(page, prefix string) (sum int) {
	e.T.Helper()
	for _, match := range regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(prefix)+`.* (\S+)$`).FindAllStringSubmatch(page, -1) {
		value, err := strconv.ParseFloat(match[1], 64)
		e.Must(err)
		sum += int(value)
	}
	return sum
}
