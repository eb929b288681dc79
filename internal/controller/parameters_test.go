package controller

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func describeOwner(class, annotations map[string]string) (string, error) {
	p, err := readParameters(class)
	if err == nil {
		err = p.override(annotations)
	}
	owner, gid := p.owner(), "none"
	if owner.GID != nil {
		gid = fmt.Sprint(*owner.GID)
	}
	return fmt.Sprintf("%d:%s %o", owner.UID, gid, owner.Mode), err
}

func TestParametersAndAnnotations(t *testing.T) {
	type pairs = map[string]string
	for _, c := range []struct {
		class, annotations pairs
		want               string
	}{
		{nil, pairs{"other.io/uid": "x", annotationServer: "a/b"}, "0:none 2777"},
		{pairs{"GID": " 5\n", "ROOTSQUASH": "True"}, nil, "0:5 2071"},
		{pairs{"gid": "None"}, nil, "0:none 2777"},
		{pairs{"uid": "0"}, nil, "0:none 2770"},
		{pairs{"gid": "5"}, pairs{annotationPrefix + "uid": "7"}, "7:5 2770"},
		{pairs{"gid": "5"}, pairs{annotationPrefix + "gid": "none"}, "0:none 2777"},
		{pairs{"mode": "0o750"}, nil, "0:none 750"},
		{pairs{"gid": "2147483648"}, nil, "bad parameter gid"},
		{pairs{"uid": ""}, nil, "bad parameter uid"},
		{pairs{"mode": "488"}, nil, "bad parameter mode"},
		{pairs{"mode": "10000"}, nil, "bad parameter mode"},
		{pairs{"rootSquash": "maybe"}, nil, "neither true nor false"},
		{pairs{"trashRetention": "7D"}, pairs{annotationRestoreFrom: " PV/pvc-1\n"}, "0:none 2777"},
		{pairs{"trashRetention": "-1h"}, nil, "bad parameter trashRetention"},
		{pairs{"restore-from": "pvc-1"}, nil, "unknown parameter"},
		{nil, pairs{annotationRestoreFrom: "../pvc-1"}, "not the name of a PV"},
		{nil, pairs{annotationPrefix + "trashRetention": "1000d"}, "unknown annotation"},
		{pairs{"gid": "1", "GID": "2"}, nil, "given twice"},
		{pairs{"z": "", "a\x1b": ""}, nil, `unknown parameter "a\x1b"`},
		{nil, pairs{annotationPrefix + "rootSquash": "false"}, "unknown annotation"},
		{nil, pairs{annotationPrefix + "allowedClients": "*"}, "unknown annotation"},
	} {
		got, err := describeOwner(c.class, c.annotations)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v and %v give %s, %v; want %s", c.class, c.annotations, got, err, c.want)
		}
	}
}

func TestRequestedBytesNeverOverflow(t *testing.T) {
	for text, want := range map[string]int64{"1": 1, "0.5Gi": 1 << 29, "1500m": 2, "8Ei": math.MaxInt64, "100E": math.MaxInt64} {
		claim := &corev1.PersistentVolumeClaim{}
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(text)}
		if got := requestedBytes(claim); got != want {
			t.Errorf("%s gives %d, want %d", text, got, want)
		}
	}
}

func TestReferenceHasEveryParameterAndEvent(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	reasons, err := os.ReadFile("reasons.go")
	check(t, err)
	names := []string{
		annotationServer, annotationDiskID, annotationExportID, annotationRestoreFrom,
		annotationRootSquash, annotationAllowedClients, annotationTrashRetention,
	}
	for _, match := range regexp.MustCompile(`= "(\w+)"`).FindAllSubmatch(reasons, -1) {
		names = append(names, string(match[1]))
	}
	for _, known := range knownParameters() {
		if names = append(names, known.key); known.onClaim {
			names = append(names, annotationPrefix+known.key)
		}
	}
	for _, name := range names {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("%s is missing", name)
		}
	}
}

func FuzzParameters(f *testing.F) {
	f.Add("mode", "2770")
	f.Add("UID", "1000")
	f.Fuzz(func(t *testing.T, key, value string) {
		p, err := readParameters(map[string]string{key: value})
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") || len(err.Error()) > 2048 {
				t.Fatalf("the error is not fit for an event: %q", err)
			}
		} else if owner := p.owner(); owner.UID < 0 || owner.Mode > maxMode || owner.GID != nil && *owner.GID < 0 {
			t.Fatalf("%q=%q gives %+v", key, value, owner)
		}
	})
}

func FuzzVolumeName(f *testing.F) {
	f.Add("persistentvolume/pvc-1")
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := parseVolumeName(text); err == nil && (name == "" || name[0] == '.' || strings.ContainsAny(name, "/\n\x00")) {
			t.Fatalf("%q gives %q", text, name)
		}
	})
}
