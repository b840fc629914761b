package qos

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

const enhancementsFlag = "pod-annotation-qos-enhancements"

var levels = [...]Level{Reclaimed, Shared, Dedicated, System}

// Flags are the command-line flags that every ebb program reads levels by.
type Flags struct {
	selectors [len(levels)][]string
	aliases   []string
	defaults  map[string]string
}

// AddTo registers the flags.
func (f *Flags) AddTo(fs *pflag.FlagSet) {
	for i, level := range levels {
		fs.StringSliceVar(&f.selectors[i], selectorFlag(level), nil,
			fmt.Sprintf("Pod annotations, as key=value, that also mean the QoS level %s.", level))
	}
	fs.StringSliceVar(&f.aliases, enhancementsFlag, nil,
		"Pairs of standardKey=aliasKey. The alias annotation is read when a pod lacks that enhancement annotation.")
	fs.StringToStringVar(&f.defaults, "qos-enhancement-default-values", nil,
		"Values for enhancement entries that a pod omits, such as numa_exclusive=true.")
}

// IsZero reports whether none of the flags was given.
func (f *Flags) IsZero() bool {
	return len(slices.Concat(f.selectors[:]...))+len(f.aliases)+len(f.defaults) == 0
}

// Classifier returns the classifier that the parsed flags describe.
func (f *Flags) Classifier(logger klog.Logger) (Classifier, error) {
	c := Classifier{aliases: map[EnhancementKey][]string{}, defaults: f.defaults}
	var errs []error
	for i, level := range levels {
		for _, item := range f.selectors[i] {
			key, value, err := splitItem(selectorFlag(level), item)
			errs = append(errs, err)
			// An empty level annotation is absent, so nothing selects it.
			if key != LevelAnnotation || value != "" {
				c.selectors = append(c.selectors, selector{key, value, level})
			}
		}
	}
	for _, item := range f.aliases {
		standard, alias, err := splitItem(enhancementsFlag, item)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		switch key := EnhancementKey(standard); key {
		case MemoryEnhancement, CPUEnhancement, NetworkEnhancement:
			c.aliases[key] = append(c.aliases[key], alias)
		default:
			logger.Info("Warning: ignoring an alias for an unknown enhancement", "flag", "--"+enhancementsFlag, "item", item,
				"known", []EnhancementKey{MemoryEnhancement, CPUEnhancement, NetworkEnhancement})
		}
	}
	return c, errors.Join(errs...)
}

func selectorFlag(level Level) string {
	return "pod-annotation-qos-level-" + strings.TrimSuffix(string(level), "_cores") + "-selector"
}

func splitItem(flag, item string) (key, value string, err error) {
	key, value, _ = strings.Cut(item, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	if strings.Count(item, "=") != 1 || key == "" {
		return "", "", fmt.Errorf("--%s: item %q must be a key and a value with exactly one \"=\" between them", flag, item)
	}
	return key, value, nil
}
