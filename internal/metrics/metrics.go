// Package metrics serves the server's state to Prometheus.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const namespace = "nfs_provisioner"

// Sources are read on every scrape, so none of them may block.
type Sources struct {
	GaneshaUp        func() bool
	GaneshaRestarts  func() uint64
	AddressOK        func() bool
	Volumes          func() int
	VolumesWithoutPV func() int
	TrashedVolumes   func() int
	Scans            func() uint64
}

// Registry holds the metrics of one process.
type Registry struct{ registry *prometheus.Registry }

// NewRegistry starts with the metrics of the process itself.
func NewRegistry(version string) *Registry {
	r := &Registry{prometheus.NewRegistry()}
	r.registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Namespace: namespace, Name: "build_info", Help: "Always 1, with the version as a label.",
			ConstLabels: prometheus.Labels{"version": version},
		}, func() float64 { return 1 }),
	)
	return r
}

// Observe adds the server's own metrics. Call it once.
func (r *Registry) Observe(s Sources) {
	r.registry.MustRegister(
		gauge("ganesha_up", "1 while NFS-Ganesha runs.", oneIf(s.GaneshaUp)),
		gauge("address_ok", "1 while new volumes can be given an address.", oneIf(s.AddressOK)),
		gauge("volumes", "Volumes outside the trash.", count(s.Volumes)),
		gauge("volumes_without_pv", "Retained and unclaimed volumes.", count(s.VolumesWithoutPV)),
		gauge("trashed_volumes", "Deleted volumes that can still be restored.", count(s.TrashedVolumes)),
		counter("ganesha_restarts_total", "Times that NFS-Ganesha was started again.", s.GaneshaRestarts),
		counter("usage_scans_total", "Times that a volume's files were walked to measure its use.", s.Scans),
	)
}

// Register adds /metrics to mux.
func (r *Registry) Register(mux *http.ServeMux) {
	mux.Handle("GET /metrics", promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{}))
}

func gauge(name, help string, value func() float64) prometheus.GaugeFunc {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, value)
}

func counter(name, help string, value func() uint64) prometheus.CounterFunc {
	return prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, func() float64 { return float64(value()) })
}

func count(number func() int) func() float64 {
	return func() float64 { return float64(number()) }
}

func oneIf(condition func() bool) func() float64 {
	return func() float64 {
		if condition() {
			return 1
		}
		return 0
	}
}
