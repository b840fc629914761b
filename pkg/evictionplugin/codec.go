package evictionplugin

import (
	"fmt"

	"google.golang.org/protobuf/proto"
)

// Codec is the gRPC codec for both services on a plugin's socket. gRPC's own
// cannot encode the eviction protocol: its messages hold Kubernetes pods, which
// encode themselves and are no longer protobuf messages to the Go library.
type Codec struct{}

type selfCoding interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Name is that of the default codec, as the bytes on the wire are the same.
func (Codec) Name() string { return "proto" }

// Marshal encodes a message.
func (Codec) Marshal(message any) ([]byte, error) {
	switch m := message.(type) {
	case selfCoding:
		return m.Marshal()
	case proto.Message:
		return proto.Marshal(m)
	default:
		return nil, fmt.Errorf("cannot encode a %T", message)
	}
}

// Unmarshal decodes a message.
func (Codec) Unmarshal(data []byte, message any) error {
	switch m := message.(type) {
	case selfCoding:
		return m.Unmarshal(data)
	case proto.Message:
		return proto.Unmarshal(data, m)
	default:
		return fmt.Errorf("cannot decode a %T", message)
	}
}
