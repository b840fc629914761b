package hooks

import (
	"context"
	"errors"

	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/ebb-scheduler/ebb/internal/scheduler/hooks/apicheck"
)

// Anyone may probe, so the cause is left to the log, as with upstream's checks.
var errNotReady = errors.New("not ready: the API server is unreachable, too old or denies a permission; the log says which")

// withReadiness makes /readyz fail while the API server is unusable. app.Run takes no
// further checks, but it asks the authorizer first, and answers its error with status 500.
func withReadiness(next authorizer.Authorizer, monitor *apicheck.Monitor) authorizer.Authorizer {
	return authorizer.AuthorizerFunc(func(ctx context.Context, request authorizer.Attributes) (authorizer.Decision, string, error) {
		if request.GetPath() == "/readyz" && !monitor.Usable() {
			return authorizer.DecisionDeny, "", errNotReady
		}
		return next.Authorize(ctx, request)
	})
}
