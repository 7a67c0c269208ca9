package config

// TrialLabel marks a server that the try command bought, and holds the name of the pool that was tried.
// Such a server has no PoolLabel, so no autoscaler of any release counts or deletes it.
const TrialLabel = "hcloud/trial"
