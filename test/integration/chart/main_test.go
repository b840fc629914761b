// Package chart tests the manifests that ebb ships: the chart, through real Helm,
// the plain manifests and the kubeadm patch.
package chart

import (
	"testing"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, cluster.Options{}) }
