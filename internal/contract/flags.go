package contract

import (
	"strings"

	"github.com/spf13/pflag"
)

// ParseFlags sets those of the flags that a command line has. It reads that as the autoscaler does.
func ParseFlags(flags *pflag.FlagSet, args []string) error {
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	flags.Usage = func() {}
	return flags.Parse(args)
}
