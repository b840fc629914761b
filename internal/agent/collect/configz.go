package collect

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	utilio "k8s.io/utils/io"
)

// Configz asks the node's kubelet for the configuration that it runs with: its file, drop-in files and flags, merged.
type Configz struct {
	host   string
	client *http.Client
}

// NewConfigz is for a kubelet at host, which gets the credentials of api. Without a caFile its certificate is not
// checked, as the API server does not either: most are self-signed, and the call does not leave the node.
func NewConfigz(api *rest.Config, host, caFile string) (*Configz, error) {
	config := rest.CopyConfig(api)
	config.Insecure, config.CAFile, config.CAData, config.ServerName = caFile == "", caFile, nil, ""
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	transport, err := rest.TransportFor(config)
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Configz{host: host, client: &http.Client{Transport: transport, Timeout: callTimeout, CheckRedirect: noRedirect}}, err
}

// ErrConfigzRefused means that the kubelet answered, but not with its configuration.
var ErrConfigzRefused = errors.New("the kubelet refused")

// Read asks on the port that the Node names.
func (c *Configz) Read(ctx context.Context, node *v1.Node) (KubeletConfig, error) {
	port := strconv.Itoa(int(node.Status.DaemonEndpoints.KubeletEndpoint.Port))
	address := "https://" + net.JoinHostPort(c.host, port) + "/configz"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return KubeletConfig{}, err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return KubeletConfig{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return KubeletConfig{}, fmt.Errorf("get %s: %w: %s", address, ErrConfigzRefused, response.Status)
	}

	var page struct {
		Config KubeletConfig `json:"kubeletconfig"`
	}
	body, err := utilio.ReadAtMost(response.Body, 1<<20)
	if err == nil {
		err = json.Unmarshal(body, &page)
	}
	if err == nil && page.Config.TopologyManagerPolicy == "" {
		err = errors.New("kubeletconfig.topologyManagerPolicy is missing")
	}
	if err != nil {
		return KubeletConfig{}, fmt.Errorf("get %s: %w", address, err)
	}
	return page.Config, nil
}
