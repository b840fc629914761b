package validation

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/ebb-scheduler/ebb/apis/config"
)

// ValidateNodeResourceTopologyArgs returns all that is wrong with args, found at path.
func ValidateNodeResourceTopologyArgs(path *field.Path, args *config.NodeResourceTopologyArgs) field.ErrorList {
	errs := validateUnenforcedPolicy(path, args.UnenforcedPolicy)
	policies := []config.ResourcePluginPolicy{config.ResourcePluginPolicyDynamic, config.ResourcePluginPolicyNative}
	if !slices.Contains(policies, args.ResourcePluginPolicy) {
		errs = append(errs, field.NotSupported(path.Child("resourcePluginPolicy"), args.ResourcePluginPolicy, policies))
	}
	for i, name := range args.AlignedResources {
		if name == "" {
			errs = append(errs, field.Required(path.Child("alignedResources").Index(i), ""))
		}
	}

	path = path.Child("scoringStrategy")
	if args.ScoringStrategy == nil {
		return append(errs, field.Required(path, ""))
	}
	types := []schedulerconfig.ScoringStrategyType{schedulerconfig.LeastAllocated, schedulerconfig.MostAllocated, config.BalancedAllocation}
	if !slices.Contains(types, args.ScoringStrategy.Type) {
		errs = append(errs, field.NotSupported(path.Child("type"), args.ScoringStrategy.Type, types))
	}
	for i, r := range args.ScoringStrategy.Resources {
		if r.Name == "" {
			errs = append(errs, field.Required(path.Child("resources").Index(i).Child("name"), ""))
		}
	}
	return errs
}

func validateUnenforcedPolicy(path *field.Path, policy config.UnenforcedPolicy) field.ErrorList {
	policies := []config.UnenforcedPolicy{config.UnenforcedPolicyRefuse, config.UnenforcedPolicyWarn}
	if policy != "" && !slices.Contains(policies, policy) {
		return field.ErrorList{field.NotSupported(path.Child("unenforcedPolicy"), policy, policies)}
	}
	return nil
}
