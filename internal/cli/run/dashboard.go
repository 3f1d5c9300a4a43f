package run

import (
	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"joiner.dev/joiner/internal/control"
)

// dashboardSettings say where the dashboard is served.
type dashboardSettings struct{}

func (d *dashboardSettings) addFlags(*pflag.FlagSet) {}

func (s *settings) addDashboard(manager.Manager, *control.Controller) error { return nil }
