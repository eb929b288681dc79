package main

import (
	"flag"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

func TestExitCodesAndMessages(t *testing.T) {
	t.Setenv("SERVICE_NAME", "nfs")
	t.Setenv("POD_NAMESPACE", "store")
	t.Setenv("PATH", t.TempDir())
	for args, want := range map[string]struct {
		code int
		text string
	}{
		"version":                          {0, "NFS-Ganesha not found"},
		"help":                             {0, "check-address NAME"},
		"--help":                           {0, "-address-mode mode"},
		"check-address -h":                 {0, "-node-hosts-file"},
		"serve":                            {1, "ganesha.nfsd is not on PATH"},
		"srve":                             {2, `unknown command "srve"`},
		"-nope":                            {2, "serve -help"},
		"-keep-old-addresses false":        {2, "-flag=false"},
		"-address-mode=dns":                {2, "service-ip service-dns service-fqdn"},
		"-address-check=no":                {2, "enforce warn off"},
		"-address-timeout=-1s":             {2, "must not be negative"},
		"-grace-period=181":                {2, "from 0 to 180"},
		"-lease-period=0":                  {2, "from 1 to 120"},
		"-min-free=100%":                   {2, "such as 5%"},
		"-min-free=NaN%":                   {2, "such as 5%"},
		"-quota=strict":                    {2, "auto hard soft none"},
		"-capacity=big":                    {2, "such as 500Mi"},
		"-overcommit-ratio=-1":             {2, "0 for no bound"},
		"-overcommit-ratio=NaN":            {2, "0 for no bound"},
		"-trash-retention=soon":            {2, "-trash-retention"},
		"-max-exports=-2":                  {2, "-max-exports"},
		"-export-subnet=10.0.0.0/8;}":      {2, "-export-subnet"},
		`-export-dir=/a"b`:                 {2, "-export-dir"},
		"-export-dir=/":                    {2, "-export-dir"},
		"-run-dir=/export/run":             {2, "inside -export-dir"},
		"-provisioner=a/b/c":               {2, "-provisioner"},
		"-http-address=8080":               {2, "such as :8080"},
		"-kube-api-qps=0":                  {2, "above 0"},
		"--server-hostname=a:2049":         {2, "no scheme, port or path"},
		"check-address":                    {2, "takes one name"},
		"check-address nfs://example.test": {2, "no scheme, port or path"},
	} {
		var output strings.Builder
		if code := report(run(t.Context(), strings.Fields(args), &output), &output); code != want.code || !strings.Contains(output.String(), want.text) {
			t.Errorf("%q exits %d and says:\n%s\nwant %+v", args, code, &output, want)
		}
	}
}

func TestFlagsAreReadAsPeopleWriteThem(t *testing.T) {
	env := map[string]string{"SERVICE_NAME": "nfs\n", "POD_NAMESPACE": "store"}
	config, err := parseServeConfig(strings.Fields("--address-mode Service-DNS -grace-period=90s -export-dir=/data/ -v=0"),
		func(name string) string { return env[name] }, io.Discard)
	if err != nil || config.address.Choice.Host.Name != "nfs.store" || config.gracePeriod != 90*time.Second || config.exportDir != "/data" {
		t.Fatalf("got %+v, %v", config, err)
	}
}

func FuzzMinFree(f *testing.F) {
	f.Add("2.5 %")
	f.Add("10Gi")
	f.Fuzz(func(t *testing.T, text string) {
		var first, again volume.MinFree
		if (minFree{&first}).Set(text) != nil {
			return
		}
		if err := (minFree{&again}).Set(minFree{&first}.String()); err != nil || again != first || first.Bytes < 0 || first.Percent >= 100 {
			t.Fatalf("%q gives %+v, which reads back as %+v, %v", text, first, again, err)
		}
	})
}

func readRepoFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestReferenceHasExactlyTheFlagsAndTheirDefaults(t *testing.T) {
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `-([a-z-]+)` \\| ?`?([^`|]*)`? \\|").FindAllStringSubmatch(readRepoFile(t, "docs/reference.md"), -1) {
		documented[row[1]] = row[2]
	}
	new(serveConfig).flags().VisitAll(func(f *flag.Flag) {
		if value, ok := documented[f.Name]; !ok || value != f.DefValue {
			t.Errorf("-%s has the default %q, and the reference says %q (listed: %t)", f.Name, f.DefValue, value, ok)
		}
		delete(documented, f.Name)
	})
	if len(documented) > 0 {
		t.Errorf("these flags do not exist: %v", documented)
	}
}

func TestChartAndREADMEHaveThisVersion(t *testing.T) {
	for path, want := range map[string]string{"deploy/helm/Chart.yaml": "appVersion: " + version + "\n", "README.md": "$IMAGE:" + version + " "} {
		if !strings.Contains(readRepoFile(t, path), want) {
			t.Errorf("%s lacks %q", path, want)
		}
	}
}
