package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const (
	configFlag        = "config"
	settingAnnotation = "fleetsweep.io/setting"
)

// addSettings gives cmd the flags that declare adds, and lets the environment and the settings file fill them too.
// Any other flag works on the command line alone.
func addSettings(cmd *cobra.Command, declare func(*pflag.FlagSet)) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	declare(flags)
	flags.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{settingAnnotation: nil} })
	if cmd.Name() == "fleetsweep" {
		cmd.PersistentFlags().AddFlagSet(flags)
	} else {
		cmd.Flags().AddFlagSet(flags)
	}
}

func isSetting(flag *pflag.Flag) bool {
	_, is := flag.Annotations[settingAnnotation]
	return is
}

// allFlags returns the flags of every command by name. Where only some commands have a name as a setting, the
// setting is returned.
func allFlags(root *cobra.Command) map[string]*pflag.Flag {
	flags := map[string]*pflag.Flag{}
	collect := func(flag *pflag.Flag) {
		if flags[flag.Name] == nil || isSetting(flag) {
			flags[flag.Name] = flag
		}
	}
	walk(root, func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(collect)
		cmd.PersistentFlags().VisitAll(collect)
	})
	return flags
}

// loadSettings fills the settings of cmd that no flag has given, from the environment or else the file. Their
// Changed stays false, so it still tells what was on the command line.
func loadSettings(cmd *cobra.Command) error {
	file, err := readSettingsFile(cmd)
	if err != nil {
		return err
	}
	layers := viper.New()
	layers.SetEnvPrefix(variablePrefix)
	layers.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	layers.AllowEmptyEnv(true)
	layers.AutomaticEnv()
	for key, entry := range file {
		layers.SetDefault(key, entry.values)
	}

	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if err != nil || !isSetting(flag) {
			return
		}
		if list, ours := flag.Value.(*value); ours && list.adds {
			err = addUp(flag, list.overridden, file[flag.Name])
			return
		}
		if flag.Changed {
			return
		}
		switch found := layers.Get(flag.Name).(type) {
		case string:
			err = fill(flag, variableOf(flag.Name), found)
		case []string:
			err = fill(flag, file[flag.Name].where, found...)
		}
	})
	return err
}

// addUp adds the values of the environment, and then those of the file, to a flag's.
func addUp(flag *pflag.Flag, overridden func(string) bool, inFile fileEntry) error {
	layers := []fileEntry{inFile}
	if text, found := os.LookupEnv(variableOf(flag.Name)); found {
		layers = slices.Insert(layers, 0, fileEntry{where: variableOf(flag.Name), values: []string{text}})
	}
	for _, layer := range layers {
		if overridden != nil {
			layer.values = slices.DeleteFunc(layer.values, overridden)
		}
		if err := fill(flag, layer.where, layer.values...); err != nil {
			return err
		}
	}
	return nil
}

func fill(flag *pflag.Flag, origin string, values ...string) error {
	for _, text := range values {
		if err := flag.Value.Set(text); err != nil {
			return fmt.Errorf("%s: invalid value %q for %s: %w", origin, text, flag.Name, err)
		}
	}
	return nil
}

// checkSetting says why key is not a setting. spell gives a setting's name as the user has to write it.
func checkSetting(flags map[string]*pflag.Flag, key string, spell func(string) string) error {
	if flag := flags[key]; flag != nil {
		if isSetting(flag) {
			return nil
		}
		return fmt.Errorf("--%s works on the command line only", key)
	}
	letters := strings.NewReplacer("-", "", "_", "", " ", "")
	for name, flag := range flags {
		if isSetting(flag) && strings.EqualFold(letters.Replace(name), letters.Replace(key)) {
			return fmt.Errorf("unknown setting %q: write it as %s", key, spell(name))
		}
	}
	if near := similarSettings(flags, key); len(near) == 1 {
		return fmt.Errorf("unknown setting %q: did you mean %s?", key, spell(near[0]))
	}
	return fmt.Errorf("unknown setting %q: a setting has the name of its flag, such as %s", key, spell("max-clusters"))
}
