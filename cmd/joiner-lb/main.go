// Command joiner-lb is a TCP proxy from a node's loopback address to all API servers.
//
// It runs on every node, so it uses only the standard library.
package main

import (
	"context"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"joiner.dev/joiner/internal/lb"
	"joiner.dev/joiner/internal/version"
)

const usage = `joiner-lb passes connections to the API servers that are ready. SIGHUP reloads the list.

Example:
  echo '{"version": 1, "servers": ["192.0.2.1:6443", "192.0.2.2:6443"]}' >lb.json
  joiner-lb --config lb.json --ca-file ca.crt --listen 127.0.0.1:6443

Flags:
`

func main() {
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "joiner-lb:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	flags := flag.NewFlagSet("joiner-lb", flag.ContinueOnError)
	listen := flags.String("listen", "127.0.0.1:6443", "address to listen on")
	configFile := flags.String("config", "/etc/joiner/lb.json", "file that lists the API servers")
	caFile := flags.String("ca-file", "/etc/joiner/ca.crt", "the cluster's CA certificate, for health checks")
	printVersion := flags.Bool("version", false, "print the version")
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), usage)
		flags.PrintDefaults()
	}
	switch err := flags.Parse(args); {
	case err != nil:
		return err
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *printVersion:
		fmt.Println("joiner-lb version", version.Version)
		return nil
	}
	return serve(*listen, *configFile, *caFile)
}

func serve(listen, configFile, caFile string) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	ca, err := os.ReadFile(caFile)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	proxy := lb.New(lb.Readyz(roots), 2*time.Second, log)
	if err := proxy.Load(configFile); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return err
	}
	log.Info("listening", "address", listener.Addr())
	go func() {
		for range reload {
			if err := proxy.Load(configFile); err != nil {
				log.Error("keeping the old list", "error", err)
			}
		}
	}()
	proxy.Serve(ctx, listener)
	return nil
}
