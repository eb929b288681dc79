package address

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Mode is the way that PVs name the Service.
type Mode string

// The values of -address-mode.
const (
	ModeServiceIP   Mode = "service-ip"
	ModeServiceDNS  Mode = "service-dns"
	ModeServiceFQDN Mode = "service-fqdn"
)

// Service names the Kubernetes Service in front of the server.
type Service struct {
	Name, Namespace, ClusterDomain string
}

func (s Service) String() string { return s.Namespace + "/" + s.Name }

func (s Service) shortName() string { return s.Name + "." + s.Namespace }

func (s Service) fullName() string { return s.shortName() + ".svc." + s.ClusterDomain }

func (s Service) isNamed(name string) bool {
	return s.Name != "" && slices.Contains([]string{s.shortName(), s.shortName() + ".svc", s.fullName()}, strings.TrimSuffix(name, "."))
}

// Settings is what the flags and the environment say about the address.
type Settings struct {
	Hostname string
	Mode     Mode
	// Service has no name if there is none.
	Service         Service
	NodeName, PodIP string
}

// Choice is the address that was asked for.
type Choice struct {
	// Host is zero when the address is the Service's IP, which only the API server knows.
	Host    Host
	Service Service
	// Unstable says that Host belongs to a pod or a node, which the server may leave.
	Unstable bool
}

// Choose picks the address. Its errors are faults of usage.
func Choose(s Settings) (Choice, error) {
	service, err := cleanService(s.Service)
	if err != nil {
		return Choice{}, err
	}
	choice := Choice{Service: service}
	var source, host string
	switch {
	case s.Hostname != "":
		source, host = "-server-hostname", s.Hostname
	case service.Name == "" && s.Mode != ModeServiceIP:
		return Choice{}, fmt.Errorf("-address-mode=%s needs a Service; set SERVICE_NAME and POD_NAMESPACE", s.Mode)
	case s.Mode == ModeServiceDNS:
		source, host = "the Service's name", service.shortName()
	case s.Mode == ModeServiceFQDN:
		source, host = "the Service's name", service.fullName()
	case service.Name != "":
		return choice, nil
	case s.NodeName != "":
		source, host, choice.Unstable = "NODE_NAME", s.NodeName, true
	case s.PodIP != "":
		source, host, choice.Unstable = "POD_IP", s.PodIP, true
	default:
		return Choice{}, errors.New("there is no address to give to PVs; set SERVICE_NAME and POD_NAMESPACE, or -server-hostname")
	}
	if choice.Host, err = ParseHost(host); err != nil {
		return Choice{}, fmt.Errorf("%s: %w", source, err)
	}
	return choice, nil
}

func cleanService(s Service) (Service, error) {
	domain := strings.ToLower(strings.Trim(s.ClusterDomain, ". "))
	if !dnsName.MatchString(domain) {
		return Service{}, fmt.Errorf("-cluster-domain: %.80q is not a DNS name such as cluster.local", s.ClusterDomain)
	}
	s.ClusterDomain = domain
	isLabel := func(text string) bool { return dnsName.MatchString(text) && !strings.Contains(text, ".") }
	switch {
	case s.Name == "":
	case !isLabel(s.Name):
		return Service{}, fmt.Errorf("SERVICE_NAME: %.80q is not the name of a Service; give the name alone, without its namespace", s.Name)
	case !isLabel(s.Namespace):
		return Service{}, fmt.Errorf("POD_NAMESPACE: %.80q is not a namespace; set it to that of Service %s", s.Namespace, s.Name)
	}
	return s, nil
}

// IsService reports whether the address stands or falls with the Service.
func (c Choice) IsService() bool { return c.Host.IsZero() || c.Service.isNamed(c.Host.Name) }

// ServerName is how annotations name this server.
func (c Choice) ServerName() string {
	if c.Service.Name != "" {
		return c.Service.String()
	}
	return c.Host.String()
}
