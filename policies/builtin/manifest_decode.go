package builtin

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// Limits on one document. kubectl's decoder has none, and builds the whole tree with every alias filled in.
const (
	documentMaxValues = 500_000
	// documentMaxGrowth bounds a document with aliases, as a multiple of its size in the file.
	documentMaxGrowth = 50
	documentMaxLists  = 10
)

// sniffBytes is how far kubectl looks to tell JSON from YAML.
const sniffBytes = 4096

// yamlAnchor matches wherever an anchor may stand, and in some strings too.
var yamlAnchor = regexp.MustCompile(`&[\w-]+[\s\[\]{},:?]`)

// manifestObject is as much of an object as it takes to find it.
type manifestObject struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name         string `json:"name"`
		GenerateName string `json:"generateName"`
		Namespace    string `json:"namespace"`
		Annotations  struct {
			ResourcePolicy json.RawMessage `json:"helm.sh/resource-policy"`
		} `json:"annotations"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
}

func (o *manifestObject) identity() identity {
	group := schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).Group
	return identity{Group: group, Kind: o.Kind, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
}

// decodeManifest reads YAML or JSON with kubectl's decoder, and visits each object, those of Lists included.
func decodeManifest(text string, visit func(*manifestObject) error) error {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for line := 1; ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = decodeDocument(document, visit)
		}
		if err != nil {
			return fmt.Errorf("the document that starts at line %d: %w", line, err)
		}
		line += bytes.Count(document, []byte("\n")) + 1
	}
}

// decodeDocument reads what stands between two separators: one YAML value, or any number of JSON values.
func decodeDocument(document []byte, visit func(*manifestObject) error) error {
	// The reader leaves a separator in if nothing stands before it, which would hide that JSON follows.
	if bytes.HasPrefix(document, []byte("---")) {
		document = document[bytes.IndexByte(document, '\n'):]
	}
	if err := checkDocument(document); err != nil {
		return err
	}
	for decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(document), sniffBytes); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(value) > 0 && string(value) != "null" {
			if err := decodeObject(value, manifestObject{}, 0, visit); err != nil {
				return err
			}
		}
	}
}

// decodeObject reads an object or a List over the defaults in o: the items of a typed List need not say what they are.
func decodeObject(value json.RawMessage, o manifestObject, lists int, visit func(*manifestObject) error) error {
	if !bytes.HasPrefix(value, []byte("{")) {
		return errors.New("this is not a Kubernetes object")
	}
	if err := utiljson.Unmarshal(value, &o); err != nil {
		return errors.New(`the apiVersion, kind, name and namespace must be text: put a value like 123 or no in quotes`)
	}
	itemKind, isList := strings.CutSuffix(o.Kind, "List")
	if !isList || itemKind != "" && (o.Items == nil || o.Metadata.Name != "") {
		return visit(&o)
	}
	if lists == documentMaxLists {
		return fmt.Errorf("its Lists are nested more than %d deep", documentMaxLists)
	}
	if len(o.Items) == 0 || string(o.Items) == "null" {
		return nil
	}
	items := json.NewDecoder(bytes.NewReader(o.Items))
	if first, _ := items.Token(); first != json.Delim('[') {
		return errors.New("the items of a List must be a list")
	}
	for items.More() {
		var item json.RawMessage
		if err := items.Decode(&item); err != nil {
			return err
		}
		if err := decodeObject(item, manifestObject{APIVersion: o.APIVersion, Kind: itemKind}, lists+1, visit); err != nil {
			return err
		}
	}
	return nil
}

// checkDocument refuses YAML that would take too much memory, or of which the decoder would drop a part.
func checkDocument(document []byte) error {
	if utilyaml.IsJSONBuffer(document) && json.Valid(document) {
		return nil
	}
	count := func(text string) int { return bytes.Count(document, []byte(text)) }
	if count("\n")+count(",")+count("[")+count("{")+count("- ")+count("? ") > documentMaxValues {
		return fmt.Errorf("it has more than %d lines and values: split it with ---, or give it as one JSON value", documentMaxValues)
	}
	// Of two equal keys the decoder takes the last, and so would pass over the first object in silence.
	if kinds := bytes.Count(append([]byte("\n"), document...), []byte("\nkind:")); kinds > 1 {
		return fmt.Errorf("it holds %d objects: put a line with --- between them", kinds)
	}
	if !yamlAnchor.Match(document) {
		return nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil && !utilyaml.IsJSONBuffer(document) {
		return err
	}
	if budget := min(documentMaxGrowth*len(document), manifestMaxBytes); !fitsExpanded(&root, &budget, map[*yaml.Node]bool{}) {
		return fmt.Errorf("its aliases make it more than %d times as large, or larger than %d MiB", documentMaxGrowth, manifestMaxBytes>>20)
	}
	return nil
}

// fitsExpanded takes a node's size, with its aliases filled in, from the budget. open has the aliases being followed.
func fitsExpanded(node *yaml.Node, budget *int, open map[*yaml.Node]bool) bool {
	if *budget -= 1 + len(node.Value); *budget < 0 || open[node] {
		return false
	}
	if node.Alias != nil {
		open[node] = true
		defer delete(open, node)
		return fitsExpanded(node.Alias, budget, open)
	}
	for _, child := range node.Content {
		if !fitsExpanded(child, budget, open) {
			return false
		}
	}
	return true
}
