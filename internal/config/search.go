package config

import "os"

// MeaningVariable names the environment variable that, set to "off", makes Search.Meaning false by default.
const MeaningVariable = "VANTAGE_MEANING"

// Search is the [search] table.
type Search struct {
	Meaning     bool   `toml:"meaning"`
	ModelFolder string `toml:"model_folder"`
}

func defaultSearch() Search { return Search{Meaning: os.Getenv(MeaningVariable) != "off"} }
