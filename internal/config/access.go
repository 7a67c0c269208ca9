package config

// LoadAccess reads only the token and the endpoint, for a command that needs no pools.
func LoadAccess(getenv func(string) string) (token Secret, endpoint string, err error) {
	l, cfg := &loader{getenv: getenv}, &Config{}
	l.access(cfg)
	return cfg.Token, cfg.Endpoint, l.problems.Err(false)
}
