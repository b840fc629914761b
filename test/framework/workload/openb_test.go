package workload

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestReadOpenB(t *testing.T) {
	const (
		nodes = "sn,cpu_milli,memory_mib,gpu,model\nn,32000,1024,2,T4\n"
		pods  = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,qos\na,500,64,1,460,BE\nb,1000,0,2,1000,LS\n"
	)
	want := Workload{
		Nodes: []Node{{"n", Size{32000, 1024, 2000}}},
		Pods:  []Pod{{"a", Size{500, 64, 460}, true}, {"b", Size{1000, 0, 2000}, false}},
	}
	for name, tc := range map[string]struct{ pods, wantErr string }{
		"clean":               {pods: pods},
		"saved by Excel":      {pods: "\ufeff" + strings.ReplaceAll(pods, "\n", "\r\n") + ",,,,,\r\n"},
		"comments and blanks": {pods: "# a trace\n\n" + strings.ReplaceAll(pods, ",", ", ") + "  \n"},
		"semicolons":          {strings.ReplaceAll(pods, ",", ";"), `no column "name"`},
		"a bad number":        {strings.Replace(pods, "1000,0", "1e3,0", 1), `line 3: cpu_milli is "1e3"`},
		"a short row":         {pods + "c,1\n", "line 4: wrong number of fields"},
		"too many rows":       {pods + strings.Repeat("c,1,1,0,0,BE\n", maxTraceRows), "limit of 150000 rows"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, text := range map[string]string{"openb_node_list_all_node.csv": nodes, "openb_pod_list_default.csv": tc.pods} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			got, err := ReadOpenB(dir)
			if tc.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), tc.wantErr) {
					t.Errorf("got error %v, want one with %q", err, tc.wantErr)
				}
			} else if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("error %v, workload (-want +got):\n%s", err, diff)
			}
		})
	}
}
