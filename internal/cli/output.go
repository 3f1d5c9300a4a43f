package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// Format is the value of a command's -o flag.
type Format struct {
	name    string
	allowed []string
}

// FormatFlag adds -o to a command. It takes text, which is the default, json and any others named.
func FormatFlag(cmd *cobra.Command, others ...string) *Format {
	f := &Format{name: "text", allowed: append([]string{"text", "json"}, others...)}
	cmd.Flags().VarP(f, "output", "o", "output format: "+strings.Join(f.allowed, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.allowed, cobra.ShellCompDirectiveNoFileComp)))
	return f
}

// JSON reports whether the user asked for JSON.
func (f *Format) JSON() bool { return f.name == "json" }

func (f *Format) String() string { return f.name }

// Type implements pflag.Value.
func (f *Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("use one of %s", strings.Join(f.allowed, ", "))
	}
	f.name = name
	return nil
}

// WriteJSON writes a result as indented JSON.
func WriteJSON(w io.Writer, result any) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(result)
}
