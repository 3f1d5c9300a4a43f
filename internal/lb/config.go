package lb

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
)

// ConfigVersion is the version of the file format that this program reads and writes.
const ConfigVersion = 1

// Config is the file that lists the API servers.
type Config struct {
	Version int `json:"version"`
	// Servers are ADDRESS:PORT.
	Servers []string `json:"servers"`
}

// ParseConfig reads and checks a config file.
func ParseConfig(data []byte) (Config, error) {
	var config Config
	if err := json.Unmarshal(data, &config); config.Version > ConfigVersion {
		return Config{}, fmt.Errorf("version %d is newer than this joiner-lb, which reads version %d", config.Version, ConfigVersion)
	} else if err != nil {
		return Config{}, err
	}
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&config); err != nil {
		return Config{}, err
	}
	if config.Version != ConfigVersion {
		return Config{}, fmt.Errorf(`"version" must be %d`, ConfigVersion)
	}
	if len(config.Servers) == 0 {
		return Config{}, errors.New(`"servers" is empty`)
	}
	for _, server := range config.Servers {
		if err := CheckAddress(server); err != nil {
			return Config{}, err
		}
	}
	return config, nil
}

// CheckAddress returns an error unless the address is a host and a port number.
func CheckAddress(address string) error {
	host, port, splitErr := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || portErr != nil || host == "" || number == 0 {
		return fmt.Errorf("%q is not ADDRESS:PORT", address)
	}
	return nil
}

// Load takes the list of servers from a config file. After an error the old list stands.
func (p *Proxy) Load(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	config, err := ParseConfig(data)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	p.SetServers(config.Servers)
	p.log.Info("loaded", "servers", config.Servers)
	return nil
}
