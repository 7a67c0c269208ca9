// Command live runs the contract suite against the project of HCLOUD_TOKEN, which must be empty.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/contract"
)

func main() {
	opts := contract.Options{Getenv: os.Getenv, Out: os.Stdout}
	flag.StringVar(&opts.ServerType, "type", "cx23", "the server type to buy")
	flag.StringVar(&opts.Location, "location", "fsn1", "where to buy it")
	flag.Parse()

	signal.Ignore(syscall.SIGPIPE) // Ctrl-C also ends the reader of a pipe, and the clean-up must go on.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	_, err := contract.Run(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
