package scheduler

import (
	"context"
	"errors"

	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"github.com/ebb-scheduler/ebb/internal/apicheck"
)

// monitorAPIServer starts checking the API server that the options name. It comes
// before upstream builds its clients, as that waits on a server which does not answer.
func monitorAPIServer(ctx context.Context, opts *options.Options) (*apicheck.Monitor, error) {
	cfg := opts.ComponentConfig
	connection, err := clientcmd.BuildConfigFromFlags(opts.Master, cfg.ClientConnection.Kubeconfig)
	if err != nil {
		return nil, err
	}
	monitor, err := apicheck.New(rest.AddUserAgent(connection, "scheduler"), needsOf(cfg))
	if err != nil {
		return nil, err
	}
	if opts.WriteConfigTo == "" {
		go monitor.Run(ctx)
	}
	return monitor, nil
}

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
