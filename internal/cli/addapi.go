package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

// apiFlags are those of add that describe an OpenAPI app.
type apiFlags struct {
	spec, baseURL, bearer, basic, apiKey string
}

func newAPIFlags(command *cobra.Command) *apiFlags {
	api, flags := new(apiFlags), command.Flags()
	flags.StringVar(&api.spec, "openapi", "", "the file or URL of an OpenAPI description: `SPEC`")
	flags.StringVar(&api.baseURL, "base-url", "", "the `URL` of the app, if it is not the one in its description")
	flags.StringVar(&api.bearer, "bearer", "", "send the app a bearer `TOKEN`")
	flags.StringVar(&api.basic, "basic", "", "send the app `USER:PASSWORD`")
	flags.StringVar(&api.apiKey, "api-key", "", "send the app a `KEY`, where its description says")
	return api
}

func (f *apiFlags) given() bool { return *f != apiFlags{} }

func (s *newSource) fromDescription(api *apiFlags, headers []string) (err error) {
	spec := api.spec
	if !(config.API{Spec: spec}).SpecIsURL() {
		if spec, err = filepath.Abs(spec); err != nil {
			return err
		}
		if _, err := os.Stat(spec); err != nil {
			return errors.Join(err, errors.New("--openapi takes a file, or a URL that starts with http:// or https://"))
		}
	}
	basic := api.basic
	if user, password, paired := strings.Cut(basic, ":"); paired && !strings.HasPrefix(basic, "${secret:") {
		if config.UserIsKey(password) {
			basic = s.secrets.Credential("key", user) + ":" + password
		} else {
			basic = user + ":" + s.secrets.Credential("password", password)
		}
	}
	s.table = "apis"
	for _, given := range []setting{
		{"spec", s.secrets.Setting("spec", spec)}, {"base_url", s.secrets.Setting("base_url", api.baseURL)},
		{"bearer", s.secrets.Credential("bearer", api.bearer)}, {"basic", basic}, {"api_key", s.secrets.Credential("api_key", api.apiKey)},
	} {
		if given.value != "" {
			s.settings = append(s.settings, given)
		}
	}
	return s.addHeaders(headers)
}
