package remote

import (
	"context"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationv1client "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
)

// Reviewer asks the API server who a plugin is, and whether it may register.
type Reviewer struct {
	Tokens authenticationv1client.TokenReviewInterface
	Access authorizationv1client.SubjectAccessReviewInterface
}

// admit returns an error unless both reviews say yes. The error never holds the token.
func (r *Reviewer) admit(ctx context.Context, plugin, token string) error {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	if token == "" {
		return errors.New("it has no token")
	}
	identity, err := r.Tokens.Create(ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("review its token: %w", err)
	}
	if !identity.Status.Authenticated {
		return errors.New("its token is not valid")
	}

	user := identity.Status.User
	spec := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "register", Group: "ebb.sh", Resource: "evictionplugins", Name: plugin},
	}
	for key, values := range user.Extra {
		spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	access, err := r.Access.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("review the access of %s: %w", user.Username, err)
	}
	if !access.Status.Allowed {
		return fmt.Errorf("user %s lacks the verb register on evictionplugins.ebb.sh %q", user.Username, plugin)
	}
	return nil
}
