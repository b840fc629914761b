package validation

import (
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ebb-scheduler/ebb/apis/config"
)

// ValidateQoSAwarePreemptionArgs returns all that is wrong with args, found at
// path. Which checkers and sorters exist depends on the build, so the plugin
// reports unknown names.
func ValidateQoSAwarePreemptionArgs(path *field.Path, args *config.QoSAwarePreemptionArgs) field.ErrorList {
	var errs field.ErrorList
	collections := path.Child("victimSearching", "pluginCollections")
	checkers := sets.New[string]()
	for i, collection := range args.VictimSearching.PluginCollections {
		plugins := collections.Index(i).Child("plugins")
		if len(collection.Plugins) == 0 {
			errs = append(errs, field.Required(plugins, "a collection needs at least one checker"))
		}
		errs = append(errs, validateUnrepeated(plugins, collection.Plugins, checkers)...)
	}
	if !checkers.Has("PriorityValueChecker") {
		errs = append(errs, field.Required(collections, "must include PriorityValueChecker"))
	}
	errs = append(errs, validateUnrepeated(path.Child("sorting", "plugins"), args.Sorting.Plugins, sets.New[string]())...)

	if args.PreemptMinIntervalSeconds < 0 {
		errs = append(errs, field.Invalid(path.Child("preemptMinIntervalSeconds"), args.PreemptMinIntervalSeconds, "must be at least 0"))
	}
	if limit := args.MaxProtectionSeconds; limit != nil && *limit < args.PreemptMinIntervalSeconds {
		errs = append(errs, field.Invalid(path.Child("maxProtectionSeconds"), *limit, "must be at least preemptMinIntervalSeconds"))
	}
	return errs
}

func validateUnrepeated(path *field.Path, rules []config.PreemptionRule, seen sets.Set[string]) field.ErrorList {
	var errs field.ErrorList
	for i, rule := range rules {
		if seen.Has(rule.Name) {
			errs = append(errs, field.Duplicate(path.Index(i).Child("name"), rule.Name))
		}
		seen.Insert(rule.Name)
	}
	return errs
}
