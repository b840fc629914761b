//go:build linux

package release

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm"
	"k8s.io/kubernetes/cmd/kubeadm/app/phases/controlplane"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/staticpod"

	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/smoke"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

// checkKubeadm has kubeadm's own code write and patch the static pod, and runs its
// command line as the user system:kube-scheduler, with root standing in for the container's.
func checkKubeadm(t *testing.T, root string) {
	e := testenv.New(t)
	e.SchedulerName = v1.DefaultSchedulerName
	e.Must(e.Apply(e.Ctx, e.File("manifests/kubeadm/rbac.yaml")))

	stock := controlplane.GetStaticPodSpecs(&kubeadm.ClusterConfiguration{KubernetesVersion: "v1.37.2"}, &kubeadm.APIEndpoint{}, []kubeadm.EnvVar{})["kube-scheduler"]
	pod, err := staticpod.PatchStaticPod(&stock, filepath.Join(checkout(t), "manifests/kubeadm/patches"), io.Discard)
	e.Must(err)
	_, err = e.Client.CoreV1().Pods(pod.Namespace).Create(e.Ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	e.Must(err)
	container := pod.Spec.Containers[0]
	if *container.SecurityContext.RunAsUser != 0 {
		t.Error("only root can read scheduler.conf")
	}

	kubeconfig, err := e.WriteKubeconfig("kubeadm", &clientcmdapi.AuthInfo{Token: e.Config.BearerToken, Impersonate: "system:kube-scheduler"})
	e.Must(err)
	credentials, err := os.ReadFile(kubeconfig)
	e.Must(err)
	inRoot := strings.NewReplacer("/etc/kubernetes/", root+"/etc/kubernetes/")
	hostFiles := map[string]string{
		"/etc/kubernetes/scheduler.conf":  string(credentials),
		"/etc/kubernetes/ebb/config.yaml": inRoot.Replace(e.File("manifests/kubeadm/config.yaml")),
	}
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == mount.Name })]
		path := filepath.Join(root, mount.MountPath)
		e.Must(os.MkdirAll(filepath.Dir(path), 0o755))
		e.Must(os.WriteFile(path, []byte(hostFiles[volume.HostPath.Path]), 0o600))
	}

	port, err := cluster.FreePort()
	e.Must(err)
	args := []string{"--secure-port=" + port}
	for _, arg := range slices.Concat(container.Command[1:], container.Args) {
		args = append(args, inRoot.Replace(arg))
	}
	scheduler, err := cluster.StartProcess(root, "kube-scheduler", filepath.Join(root, "usr/local/bin", container.Command[0]), args...)
	e.Must(err)
	e.Own(scheduler)

	smoke.All(e)
	// Like the kubelet, this does not check the certificate, which the scheduler has signed itself.
	kubelet := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	for _, probe := range []*v1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		e.Eventually(func() error {
			response, err := kubelet.Get("https://" + net.JoinHostPort(probe.HTTPGet.Host, port) + probe.HTTPGet.Path)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s gives %s", probe.HTTPGet.Path, response.Status)
			}
			return nil
		})
	}
	chart.CheckNothingForbidden(e, scheduler)
	_, err = e.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(e.Ctx, "kube-scheduler", metav1.GetOptions{})
	e.Must(err)
}
