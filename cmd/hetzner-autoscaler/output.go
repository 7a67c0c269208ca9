package main

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// format is the value of --output.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

func addOutputFlag(cmd *cobra.Command) *format {
	f := new(formatText)
	cmd.Flags().VarP(f, "output", "o", "output format: text or json")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{string(formatText), string(formatJSON)}, cobra.ShellCompDirectiveNoFileComp)))
	return f
}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	*f = format(value)
	if *f != formatText && *f != formatJSON {
		return errors.New("write text or json")
	}
	return nil
}

// prose is where a command that takes time tells what it does. Beside JSON, that is the standard error.
func (f *format) prose(cmd *cobra.Command) io.Writer {
	if *f == formatJSON {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}

// result is what a command found. Its exported fields are its JSON.
type result interface {
	WriteText(io.Writer) error
}

func (f *format) write(w io.Writer, r result) error {
	if *f == formatText {
		return r.WriteText(w)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}
