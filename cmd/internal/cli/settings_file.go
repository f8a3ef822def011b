package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const maxSettingsBytes = 1 << 20

// fileEntry is one key of the settings file.
type fileEntry struct {
	// where is "file:line".
	where  string
	values []string
}

// readSettingsFile reads the file that the user names, or else the one in the user's config folder, if there is one.
func readSettingsFile(cmd *cobra.Command) (map[string]fileEntry, error) {
	flag := cmd.Flag(configFlag)
	if path, named := os.LookupEnv(variableOf(configFlag)); named && !flag.Changed {
		if err := fill(flag, variableOf(configFlag), path); err != nil {
			return nil, err
		}
	}
	path, err := expandHome(flag.Value.String())
	if err != nil {
		return nil, err
	}
	named := path != ""
	if !named {
		folder, err := os.UserConfigDir()
		if err != nil {
			return nil, nil //nolint:nilerr // a user without a home has no settings
		}
		path = filepath.Join(folder, "fleetsweep", "config.yaml")
	}

	file, err := os.Open(path)
	if !named && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the settings: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSettingsBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the settings: %w", err)
	}
	if len(text) > maxSettingsBytes {
		return nil, fmt.Errorf("%s is larger than a settings file may be (%d MiB)", path, maxSettingsBytes>>20)
	}
	return parseSettings(path, text, allFlags(cmd.Root()))
}

// parseSettings does not leave the YAML to viper, which knows no line numbers and folds the case of keys.
func parseSettings(path string, text []byte, flags map[string]*pflag.Flag) (map[string]fileEntry, error) {
	entries := map[string]fileEntry{}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
		}
		top := document.Content[0]
		if top.Tag == "!!null" {
			continue
		}
		if top.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("%s:%d: write each setting as 'name: value'", path, top.Line)
		}
		for pair := range slices.Chunk(top.Content, 2) {
			key, where := pair[0].Value, fmt.Sprintf("%s:%d", path, pair[0].Line)
			if first, repeated := entries[key]; repeated {
				return nil, fmt.Errorf("%s: %s is already set at %s: keep one of them", where, key, first.where)
			}
			values, err := settingValues(flags, key, pair[1])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", where, err)
			}
			entries[key] = fileEntry{where: where, values: values}
		}
	}
}

// settingValues returns a node as the values that its flag would be given.
func settingValues(flags map[string]*pflag.Flag, key string, node *yaml.Node) ([]string, error) {
	if err := checkSetting(flags, key, func(name string) string { return name }); err != nil {
		return nil, err
	}
	items, shape := []*yaml.Node{node}, "one value"
	if v, ours := flags[key].Value.(*value); ours && v.repeatable {
		shape = "a value or a list of values"
		if node.Kind == yaml.SequenceNode {
			items = node.Content
		}
	}
	// Elsewhere an empty list is the default, but no names or no selector would mean any member.
	if len(items) == 0 && (key == "cluster" || key == "selector") {
		return nil, fmt.Errorf("%s: %w", key, errBlank)
	}
	values := make([]string, len(items))
	for i, item := range items {
		if item.Kind == yaml.AliasNode {
			item = item.Alias
		}
		switch {
		case item.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("%s takes %s, written as for --%[1]s", key, shape)
		case item.Tag == "!!null":
			return nil, fmt.Errorf("%s: %w", key, errBlank)
		case item.Style&yaml.TaggedStyle != 0:
			// YAML would take the start of the selector "!canary" for a tag, and drop it.
			return nil, fmt.Errorf("%s: put a value that starts with ! in quotes", key)
		}
		values[i] = item.Value
	}
	return values, nil
}
