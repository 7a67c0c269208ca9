package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/validate"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/serve"
)

var (
	errInvalid   = errors.New("the configuration is not valid")
	errUnchecked = errors.New("the configuration could not be checked, as the API gave no usable answer; " +
		"try again, or check what needs no API with validate --offline")
)

// check holds the inputs that validate and plan share.
type check struct {
	*serve.Options
	getenv func(string) string
	strict bool
	output *format
}

func addCheckFlags(cmd *cobra.Command, getenv func(string) string) *check {
	c := &check{Options: addServeFlags(cmd), output: addOutputFlag(cmd)}
	c.getenv = addValuesFlags(cmd, c.Options, getenv)
	cmd.Flags().BoolVar(&c.strict, "strict", false,
		"fail for a warning too, as serve does under "+config.EnvStrict+", which the chart sets")
	return c
}

func (c *check) source() config.Source {
	getenv := func(name string) string {
		if c.strict && name == config.EnvStrict {
			return "true"
		}
		return c.getenv(name)
	}
	return config.Source{Getenv: getenv, Nodes: c.Provider.NodeGroupSpecs, WithoutView: !c.Cluster.Watch}
}

// conclude adds what is wrong with serve's flags to a result's verdict, writes the result, and
// fails unless it is valid.
func (c *check) conclude(w io.Writer, r result, verdict *validate.Verdict) error {
	var securityErr error
	if c.Security != (serve.Security{}) {
		_, securityErr = c.Security.Credentials(klog.Background())
	}
	for _, err := range []error{securityErr, c.Expander.Check(), c.Cluster.Check()} {
		if err != nil {
			verdict.AddError("flags", err)
		}
	}
	err := c.output.write(w, r)
	switch {
	case err != nil || verdict.Valid:
		return err
	case verdict.Unchecked:
		return errUnchecked
	}
	return errInvalid
}
