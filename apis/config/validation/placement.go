// Package validation checks the arguments of ebb's plugins, after defaulting.
package validation

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/ebb-scheduler/ebb/apis/config"
)

const (
	maxWeight      = 100
	maxUtilization = 100
)

// ValidateQoSAwareNodeResourcesFitArgs returns all that is wrong with args, found at path.
func ValidateQoSAwareNodeResourcesFitArgs(path *field.Path, args *config.QoSAwareNodeResourcesFitArgs) field.ErrorList {
	errs := validateUnenforcedPolicy(path, args.UnenforcedPolicy)
	path = path.Child("scoringStrategy")
	s := args.ScoringStrategy
	if s == nil {
		return append(errs, field.Required(path, ""))
	}

	types := []schedulerconfig.ScoringStrategyType{schedulerconfig.LeastAllocated, schedulerconfig.MostAllocated, schedulerconfig.RequestedToCapacityRatio}
	if !slices.Contains(types, s.Type) {
		errs = append(errs, field.NotSupported(path.Child("type"), s.Type, types))
	}
	errs = append(errs, validateWeighted(path.Child("resources"), s.Resources)...)
	errs = append(errs, validateWeighted(path.Child("reclaimedResources"), s.ReclaimedResources)...)

	required := s.Type == schedulerconfig.RequestedToCapacityRatio
	errs = append(errs, validateShape(path.Child("requestedToCapacityRatio", "shape"), s.RequestedToCapacityRatio, required)...)
	// A reclaimed shape that is a copy of the native one has been judged already.
	if !equality.Semantic.DeepEqual(s.ReclaimedRequestedToCapacityRatio, s.RequestedToCapacityRatio) {
		errs = append(errs, validateShape(path.Child("reclaimedRequestedToCapacityRatio", "shape"), s.ReclaimedRequestedToCapacityRatio, required)...)
	}
	return errs
}

// ValidateQoSAwareNodeResourcesBalancedAllocationArgs returns all that is wrong with args, found at path.
func ValidateQoSAwareNodeResourcesBalancedAllocationArgs(path *field.Path, args *config.QoSAwareNodeResourcesBalancedAllocationArgs) field.ErrorList {
	return append(
		validateUnweighted(path.Child("resources"), args.Resources),
		validateUnweighted(path.Child("reclaimedResources"), args.ReclaimedResources)...)
}

func validateWeighted(path *field.Path, resources []schedulerconfig.ResourceSpec) field.ErrorList {
	var errs field.ErrorList
	for i, r := range resources {
		if r.Name == "" {
			errs = append(errs, field.Required(path.Index(i).Child("name"), ""))
		}
		if r.Weight < 1 || r.Weight > maxWeight {
			errs = append(errs, field.Invalid(path.Index(i).Child("weight"), r.Weight, "must be from 1 to 100"))
		}
	}
	return errs
}

func validateUnweighted(path *field.Path, resources []schedulerconfig.ResourceSpec) field.ErrorList {
	var errs field.ErrorList
	seen := sets.New[string]()
	for i, r := range resources {
		if r.Name == "" {
			errs = append(errs, field.Required(path.Index(i).Child("name"), ""))
		} else if seen.Has(r.Name) {
			errs = append(errs, field.Duplicate(path.Index(i).Child("name"), r.Name))
		}
		seen.Insert(r.Name)
		if r.Weight != 1 {
			errs = append(errs, field.Invalid(path.Index(i).Child("weight"), r.Weight, "must be 1"))
		}
	}
	return errs
}

func validateShape(path *field.Path, ratio *schedulerconfig.RequestedToCapacityRatioParam, required bool) field.ErrorList {
	if ratio == nil || len(ratio.Shape) == 0 {
		if required {
			return field.ErrorList{field.Required(path, "the type RequestedToCapacityRatio needs at least one point")}
		}
		return nil
	}
	var errs field.ErrorList
	for i, point := range ratio.Shape {
		utilization := path.Index(i).Child("utilization")
		if point.Utilization < 0 || point.Utilization > maxUtilization {
			errs = append(errs, field.Invalid(utilization, point.Utilization, "must be from 0 to 100"))
		} else if i > 0 && point.Utilization <= ratio.Shape[i-1].Utilization {
			errs = append(errs, field.Invalid(utilization, point.Utilization, "must be above the previous point's"))
		}
		if point.Score < 0 || int64(point.Score) > schedulerconfig.MaxCustomPriorityScore {
			errs = append(errs, field.Invalid(path.Index(i).Child("score"), point.Score, "must be from 0 to 10"))
		}
	}
	return errs
}
