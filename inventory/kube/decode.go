package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

// MaxResponseBytes bounds one answer, such as one page of a list.
const MaxResponseBytes = 512 << 20

// Protobuf costs both sides far less than JSON, but an aggregated API need not speak it, nor leave bodies out.
const (
	asMetadata     = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1,"
	asMetadataList = ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,"
	asDiscovery    = ";as=APIGroupDiscoveryList;g=apidiscovery.k8s.io;v=v2,"

	acceptJSON      = runtime.ContentTypeJSON
	acceptMeta      = acceptJSON + asMetadata + acceptJSON
	acceptMetaList  = runtime.ContentTypeProtobuf + asMetadataList + acceptJSON + asMetadataList + acceptJSON
	acceptDiscovery = runtime.ContentTypeProtobuf + asDiscovery + acceptJSON + asDiscovery + acceptJSON
)

// With an empty scheme, the serializer decodes into whatever it is given.
var protobufSerializer = protobuf.NewSerializer(runtime.NewScheme(), runtime.NewScheme())

// decodeInto reads an answer in JSON.
func decodeInto[T any](into *T) func(io.Reader) error {
	return decodeWith(func(data []byte) error { return json.Unmarshal(data, into) })
}

// decodeMessageInto reads an answer in protobuf or JSON.
func decodeMessageInto(into runtime.Object) func(io.Reader) error {
	return decodeWith(func(data []byte) error {
		if isProtobuf, _, _ := protobufSerializer.RecognizesData(data); !isProtobuf {
			return json.Unmarshal(data, into)
		}
		_, kind, err := protobufSerializer.Decode(data, nil, into)
		if err == nil {
			into.GetObjectKind().SetGroupVersionKind(*kind)
		}
		return err
	})
}

func decodeWith(unmarshal func([]byte) error) func(io.Reader) error {
	return func(body io.Reader) error {
		data, err := io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(body), MaxResponseBytes))
		if err != nil {
			return err
		}
		if err := unmarshal(data); err != nil {
			return fmt.Errorf("%w: %w", errNotKubernetes, err)
		}
		return nil
	}
}
