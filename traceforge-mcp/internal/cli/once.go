package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseRepeats makes each flag of cmd and its subcommands that holds one value refuse a
// second, which would take the first one's place.
func refuseRepeats(cmd *cobra.Command) {
	wrap := func(flag *pflag.Flag) {
		_, isList := flag.Value.(pflag.SliceValue)
		_, wrapped := flag.Value.(*once)
		if isList || wrapped || flag.Value.Type() == "bool" {
			return
		}
		flag.Value = &once{Value: flag.Value}
		if flag.DefValue == "0s" {
			flag.DefValue = "0" // which the help leaves out for a value of any type
		}
	}
	cmd.Flags().VisitAll(wrap)
	cmd.PersistentFlags().VisitAll(wrap)
	for _, sub := range cmd.Commands() {
		refuseRepeats(sub)
	}
}

type once struct {
	pflag.Value
	given *string
}

// Set takes the same text again, since a shell's completion parses the flags twice.
func (o *once) Set(text string) error {
	if o.given != nil && *o.given != text {
		return errors.New("it takes one value, and was given twice")
	}
	o.given = &text
	return o.Value.Set(text)
}
