package remote

import (
	"fmt"

	pluginapi "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ebb-scheduler/ebb/pkg/evictionplugin"
)

// maxNamedPods is far more than a node runs. A pod takes two bytes to send and a kilobyte to hold.
const maxNamedPods = 10_000

// The numbers of the protocol's fields that lead to a pod's UID.
const (
	candidatePodsField protowire.Number = 8 // of ThresholdMetResponse
	targetPodsField    protowire.Number = 1 // of GetTopEvictionPodsResponse
	evictPodsField     protowire.Number = 1 // of GetEvictPodsResponse
	podField           protowire.Number = 1 // of EvictPod
	metadataField      protowire.Number = 1 // of Pod
	uidField           protowire.Number = 5 // of ObjectMeta
)

// answerCodec decodes only the UID of each pod in a plugin's answer. The agent
// reads nothing else, and a quantity such as 1e-999999999 would never finish decoding.
type answerCodec struct{ evictionplugin.Codec }

func (c answerCodec) Unmarshal(data []byte, message any) (err error) {
	switch message.(type) {
	case *pluginapi.ThresholdMetResponse:
		data, err = editField(data, candidatePodsField, onlyUID)
	case *pluginapi.GetTopEvictionPodsResponse:
		data, err = editField(data, targetPodsField, onlyUID)
	case *pluginapi.GetEvictPodsResponse:
		data, err = editField(data, evictPodsField, func(item []byte) ([]byte, error) { return editField(item, podField, onlyUID) })
	}
	if err != nil {
		return err
	}
	return c.Codec.Unmarshal(data, message)
}

func onlyUID(pod []byte) ([]byte, error) {
	return onlyField(pod, metadataField, func(metadata []byte) ([]byte, error) {
		return onlyField(metadata, uidField, func(uid []byte) ([]byte, error) { return uid, nil })
	})
}

// An edit returns what is to replace a field's value.
type edit func(value []byte) ([]byte, error)

// editField returns a message with each value of one field edited.
func editField(message []byte, field protowire.Number, change edit) ([]byte, error) {
	edited, others, err := splitMessage(message, field, change)
	return append(edited, others...), err
}

// onlyField is editField, but drops all other fields.
func onlyField(message []byte, field protowire.Number, change edit) ([]byte, error) {
	edited, _, err := splitMessage(message, field, change)
	return edited, err
}

func splitMessage(message []byte, field protowire.Number, change edit) (edited, others []byte, err error) {
	for count := 0; len(message) > 0; {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil, nil, protowire.ParseError(length)
		}
		whole := message[:length]
		message = message[length:]
		if number != field || kind != protowire.BytesType {
			others = append(others, whole...)
			continue
		}
		if count++; count > maxNamedPods {
			return nil, nil, fmt.Errorf("the answer names more than %d pods", maxNamedPods)
		}
		_, _, tagLength := protowire.ConsumeTag(whole)
		value, _ := protowire.ConsumeBytes(whole[tagLength:])
		if value, err = change(value); err != nil {
			return nil, nil, err
		}
		edited = protowire.AppendBytes(protowire.AppendTag(edited, field, kind), value)
	}
	return edited, others, nil
}
