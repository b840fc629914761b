package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
)

// refusalBackoff spares the API server, which the kubelet asks about every call that it then refuses.
const refusalBackoff = time.Minute

// KubeletSettings keeps the best knowledge of the kubelet's configuration. It is not safe for concurrent use.
type KubeletSettings struct {
	// Configz may be nil.
	Configz *Configz
	// File stands in until Configz has answered. Before 1.33 a kubelet answers only those who may also run commands in its pods.
	File string

	last     KubeletConfig
	answered bool
	refusal  error
	refused  time.Time
}

// Read returns the last good configuration, whose policy is empty if it has never been known.
// An error means that it may be wrong. node may be nil.
func (k *KubeletSettings) Read(ctx context.Context, node *v1.Node, now time.Time) (KubeletConfig, error) {
	var askErr error
	if k.Configz != nil {
		if askErr = k.ask(ctx, node, now); k.answered {
			return k.last, askErr
		}
	}
	config, err := ReadKubeletConfig(k.File)
	switch {
	case err != nil:
	case config.TopologyManagerPolicy == "":
		k.last.CgroupRoot = cmp.Or(config.CgroupRoot, k.last.CgroupRoot)
		err = fmt.Errorf("%s names no topologyManagerPolicy", k.File)
	default:
		k.last = config
	}
	return k.last, errors.Join(askErr, err)
}

func (k *KubeletSettings) ask(ctx context.Context, node *v1.Node, now time.Time) error {
	switch {
	case node == nil:
		return errors.New("the Node, which names the kubelet's port, has not been seen")
	case k.refusal != nil && now.Sub(k.refused) < refusalBackoff:
		return k.refusal
	}
	config, err := k.Configz.Read(ctx, node)
	if k.refusal = nil; errors.Is(err, ErrConfigzRefused) {
		k.refusal, k.refused = err, now
	} else if err == nil {
		k.last, k.answered = config, true
	}
	return err
}
