//go:build deploy

package deploy_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

type labels map[string]string

type probe struct {
	HTTPGet struct{ Path, Scheme string } `yaml:"httpGet"`
}

type pod struct {
	Metadata struct{ Labels labels }
	Spec     struct {
		Volumes []struct {
			Name   string
			Secret struct {
				Name string `yaml:"secretName"`
			}
		}
		Containers []struct {
			Args   []string
			Mounts []struct {
				Name string
				Path string `yaml:"mountPath"`
			} `yaml:"volumeMounts"`
			Startup   probe `yaml:"startupProbe"`
			Liveness  probe `yaml:"livenessProbe"`
			Readiness probe `yaml:"readinessProbe"`
		}
	}
}

type object struct {
	Kind string
	Spec struct {
		Template pod
		Selector struct {
			Match  labels `yaml:"matchLabels"`
			Labels labels `yaml:",inline"`
		}
	}
}

func helm(t *testing.T, settings string) (string, error) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), bin+"helm", "template", "shop",
		deploy+"helm/stockshard", "--set", settings).CombinedOutput()
	return string(out), err
}

// render returns the chart's objects by kind.
func render(t *testing.T, settings string) map[string]object {
	t.Helper()
	text, err := helm(t, "image=stockshard:test,"+settings)
	require.NoError(t, err, text)
	objects := make(map[string]object)
	for document := range strings.SplitSeq(text, "---\n") {
		var o object
		require.NoError(t, yaml.Unmarshal([]byte(document), &o), document)
		objects[o.Kind] = o
	}
	return objects
}

// localArgs returns a pod's arguments, with its Secrets mounted in a temporary folder and its ports on loopback.
func localArgs(t *testing.T, p pod, secrets map[string]map[string]string) (args []string) {
	t.Helper()
	root, container := t.TempDir(), p.Spec.Containers[0]
	secretOf := make(map[string]string)
	for _, volume := range p.Spec.Volumes {
		secretOf[volume.Name] = volume.Secret.Name
	}
	for _, mount := range container.Mounts {
		require.NoError(t, os.MkdirAll(root+mount.Path, 0o700))
		for key, content := range secrets[secretOf[mount.Name]] {
			require.NoError(t, os.WriteFile(filepath.Join(root, mount.Path, key), []byte(content), 0o600))
		}
	}
	local := strings.NewReplacer("=/", "="+root+"/", "=:50051", "=127.0.0.1:0", "=:9464", "=127.0.0.1:0")
	for _, arg := range container.Args {
		args = append(args, local.Replace(arg))
	}
	return args
}

func TestTheChartsContainersMigrateServeAndPassTheirProbes(t *testing.T) {
	for name, settings := range map[string]string{
		"insecure": "secrets.database=db,insecure=true",
		"everything": "secrets.database=db,secrets.migration=owner,secrets.tls=cert,secrets.tokens=tokens,secrets.clientCA=ca," +
			"secrets.redis=redis,httpAPI=true,extraArgs={--max-connections=16}",
	} {
		t.Run(name, func(t *testing.T) {
			ca, dsn := certtest.NewCA(t), dbtest.New(t)
			cert := ca.Issue("server")
			secrets := map[string]map[string]string{
				"db": {"dsn": dsn}, "owner": {"dsn": dsn}, "cert": {"tls.crt": cert.CertPEM, "tls.key": cert.KeyPEM},
				"ca":     {"ca.crt": ca.CertPEM},
				"tokens": {"tokens": "ops admin s3cret-of-an-admin"}, "redis": {"url": dbtest.NewRedis(t).URL() + "\n"},
			}
			objects := render(t, settings)
			out, err := exec.CommandContext(t.Context(), bin+"stockshard",
				localArgs(t, objects["Job"].Spec.Template, secrets)...).CombinedOutput()
			require.NoError(t, err, string(out))

			replica := objects["Deployment"].Spec.Template
			addr := start(t, `"http":"([\d.:]+)"`, "stockshard", localArgs(t, replica, secrets)...)
			kubelet := &http.Client{Transport: &http.Transport{TLSClientConfig: ca.ClientConfig(nil), DisableKeepAlives: true}}
			container := replica.Spec.Containers[0]
			for _, p := range []probe{container.Startup, container.Liveness, container.Readiness} {
				response, err := kubelet.Get(p.HTTPGet.Scheme + "://" + addr + p.HTTPGet.Path)
				require.NoError(t, err)
				response.Body.Close()
				assert.Equal(t, http.StatusOK, response.StatusCode, p)
			}
		})
	}
}

func TestTheChartPassesTheDatabasesAuthorityByARealFlag(t *testing.T) {
	objects := render(t, "secrets.database=db,secrets.databaseCA=ca,insecure=true")
	secrets := map[string]map[string]string{"db": {"dsn": dbtest.New(t)}, "ca": {"ca.crt": "no certificate"}}
	for _, kind := range []string{"Job", "Deployment"} {
		out, err := exec.CommandContext(t.Context(), bin+"stockshard",
			localArgs(t, objects[kind].Spec.Template, secrets)...).CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), "no PEM certificate", kind)
	}
}

func TestTheChartSelectsItsReplicasAndNotItsMigration(t *testing.T) {
	objects := render(t, "secrets.database=db,insecure=true")
	replica := objects["Deployment"].Spec.Template.Metadata.Labels
	require.NotEmpty(t, replica)
	assert.Equal(t, replica, objects["Service"].Spec.Selector.Labels)
	assert.Equal(t, replica, objects["Deployment"].Spec.Selector.Match)
	assert.Equal(t, replica, objects["PodDisruptionBudget"].Spec.Selector.Match)
	assert.NotSubset(t, objects["Job"].Spec.Template.Metadata.Labels, replica)
}

func TestTheChartNamesWhatIsMissing(t *testing.T) {
	for settings, want := range map[string]string{
		"secrets.database=db,insecure=true":              "set image",
		"image=i,insecure=true":                          "set secrets.database",
		"image=i,secrets.database=db,secrets.tls=secret": "secrets.tokens or secrets.clientCA",
	} {
		text, err := helm(t, settings)
		require.Error(t, err)
		assert.Contains(t, text, want)
	}
}
