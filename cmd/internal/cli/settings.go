package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const (
	configFlag        = "config"
	variablePrefix    = "FLEETSWEEP"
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

func variableOf(setting string) string {
	return variablePrefix + "_" + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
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
		if err != nil || flag.Changed || !isSetting(flag) {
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

func fill(flag *pflag.Flag, origin string, values ...string) error {
	for _, text := range values {
		err := flag.Value.Set(text)
		if errors.Is(err, strconv.ErrSyntax) && flag.Value.Type() == "bool" {
			err = errors.New("use true or false")
		}
		if err != nil {
			return fmt.Errorf("%s: invalid value %q for %s: %w", origin, text, flag.Name, err)
		}
	}
	return nil
}

// warnOfIgnoredVariables points out a misspelt variable, which may have been meant as a brake.
func warnOfIgnoredVariables(cmd *cobra.Command) {
	variables := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		// Kubernetes gives each Pod variables for the Services beside it, such as FLEETSWEEP_SERVICE_HOST.
		return !strings.HasPrefix(name, variablePrefix+"_") || name == variableOf(configFlag) ||
			strings.Contains(name, "_SERVICE_") || strings.Contains(name, "_PORT")
	})
	if len(variables) == 0 {
		return
	}
	flags := allFlags(cmd.Root())
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		key := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(name, variablePrefix+"_"), "_", "-"))
		if err := checkSetting(flags, key, variableOf); err != nil {
			zerolog.Ctx(cmd.Context()).Warn().Msgf("%s is ignored: %v", name, err)
		}
	}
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
