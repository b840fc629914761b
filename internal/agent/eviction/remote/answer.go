package remote

import (
	"fmt"

	gogoproto "github.com/gogo/protobuf/proto"
	pluginapi "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/pkg/evictionplugin"
)

// maxNamedPods is far more than a node runs. A pod takes two bytes to send, and more to hold.
const maxNamedPods = 10_000

// These are the protocol's answers with only the UID of each pod. The agent reads nothing
// else of it, and a quantity such as 1e-999999999 would never finish decoding.
type (
	thresholdAnswer struct {
		message            `protobuf:"bytes,15,opt"`
		ThresholdValue     float64                    `protobuf:"fixed64,1,opt"`
		ObservedValue      float64                    `protobuf:"fixed64,2,opt"`
		MetType            pluginapi.ThresholdMetType `protobuf:"varint,4,opt"`
		EvictionScope      string                     `protobuf:"bytes,5,opt"`
		GracePeriodSeconds int64                      `protobuf:"varint,6,opt"`
		Condition          *pluginapi.Condition       `protobuf:"bytes,7,opt"`
		CandidatePods      []podRef                   `protobuf:"bytes,8,rep"`
	}
	topPodsAnswer struct {
		message         `protobuf:"bytes,15,opt"`
		TargetPods      []podRef                   `protobuf:"bytes,1,rep"`
		DeletionOptions *pluginapi.DeletionOptions `protobuf:"bytes,2,opt"`
	}
	evictPodsAnswer struct {
		message   `protobuf:"bytes,15,opt"`
		EvictPods []evictPod           `protobuf:"bytes,1,rep"`
		Condition *pluginapi.Condition `protobuf:"bytes,2,opt"`
	}
	evictPod struct {
		Pod             podRef                     `protobuf:"bytes,1,opt"`
		Reason          string                     `protobuf:"bytes,2,opt"`
		DeletionOptions *pluginapi.DeletionOptions `protobuf:"bytes,3,opt"`
		ForceEvict      bool                       `protobuf:"varint,4,opt"`
	}
	podRef struct {
		Metadata struct {
			UID types.UID `protobuf:"bytes,5,opt"`
		} `protobuf:"bytes,1,opt"`
	}
)

// message gives an answer the methods that the protobuf library wants. The protocol has no field of its number.
type message struct{}

func (message) Reset()         {}
func (message) String() string { return "answer" }
func (message) ProtoMessage()  {}

// answerCodec is for the calls that have such an answer.
type answerCodec struct{ evictionplugin.Codec }

func (answerCodec) Unmarshal(data []byte, into any) error {
	counts := map[protowire.Number]int{}
	for rest := data; len(rest) > 0; {
		number, _, length := protowire.ConsumeField(rest)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if counts[number]++; counts[number] > maxNamedPods {
			return fmt.Errorf("the answer names more than %d pods", maxNamedPods)
		}
		rest = rest[length:]
	}
	return gogoproto.Unmarshal(data, into.(gogoproto.Message))
}
