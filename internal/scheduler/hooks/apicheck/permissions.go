package apicheck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Permission is one verb on one resource. An empty namespace or name means all.
type Permission authorizationv1.ResourceAttributes

// Permissions returns the verbs on a resource that is written as for `kubectl auth can-i`,
// such as "pods/binding" or "leases.coordination.k8s.io".
func Permissions(resource string, verbs ...string) []Permission {
	resource, subresource, _ := strings.Cut(resource, "/")
	parsed := schema.ParseGroupResource(resource)
	permissions := make([]Permission, len(verbs))
	for i, verb := range verbs {
		permissions[i] = Permission{Verb: verb, Group: parsed.Group, Resource: parsed.Resource, Subresource: subresource}
	}
	return permissions
}

func (p Permission) String() string {
	text := p.Verb + " " + schema.GroupResource{Group: p.Group, Resource: p.Resource}.String()
	if p.Subresource != "" {
		text += "/" + p.Subresource
	}
	if p.Name != "" {
		text += " named " + p.Name
	}
	if p.Namespace != "" {
		text += " in " + p.Namespace
	}
	return text
}

func (m *Monitor) checkPermissions(ctx context.Context) error {
	var denied []string
	for _, permission := range slices.Concat(m.needs.Permissions, m.reads(ctx)) {
		review, err := m.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: (*authorizationv1.ResourceAttributes)(&permission)},
		}, metav1.CreateOptions{})
		if apierrors.IsForbidden(err) {
			return nil // A cluster may forbid the question and allow the rest.
		} else if err != nil {
			return fmt.Errorf("ask for permission to %s: %w", permission, err)
		}
		if !review.Status.Allowed {
			denied = append(denied, permission.String())
		}
	}
	if len(denied) > 0 {
		return fmt.Errorf("forbidden; grant this user permission to: %s", strings.Join(denied, ", "))
	}
	return nil
}
