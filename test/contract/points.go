package contract

// Point is one behaviour of the API, and how the simulator has it.
type Point struct{ Name, Simulated string }

// The assumptions, worded as in docs/architecture.md.
var (
	deleteInAction   = Point{"Deleting a server during an action", "`locked`"}
	addressRelease   = Point{"The Primary IP of a deleted server", "Stays assigned for 10 more seconds"}
	privateFirewalls = Point{"Firewalls in the create of a server without a public address", "Accepted"}
	badServer        = Point{
		"One bad server in a request to apply or remove a firewall", "The whole request is refused",
	}
	leavingFirewall = Point{"A firewall that is being removed", "Still counts toward the five"}
	largePage       = Point{"More than 50 items to a page", "25 items"}
	manyActions     = Point{"More than 25 action ids in a request", "The further ids are dropped"}
)

// Assumptions are those of the manual's list that two small servers can settle.
var Assumptions = []Point{
	deleteInAction, addressRelease, privateFirewalls, badServer, leavingFirewall, largePage, manyActions,
}

// The life cycle.
var (
	createActions = Point{"The actions of a create with a network", "create_server, attach_to_network, start_server"}
	boot          = Point{"A server whose create's actions have succeeded", "Running, and in its network"}
	nameTaken     = Point{"A second create with the same name", "uniqueness_error"}
	lookUp        = Point{"A server that is still being created", "Found by its name and by its labels"}
	createdOff    = Point{"A server that is created off", "Off, with its firewalls and its Primary IP"}
	subnet        = Point{"An attach that names a subnet", "The address is in that subnet"}
	attachAgain   = Point{"A second attach", "server_already_attached"}
	powerOn       = Point{"A power-on", "Running once its action has succeeded"}
	relabel       = Point{"An update of the labels", "Replaces them all"}
	gone          = Point{"Reading or deleting a deleted server", "not_found"}
	budget        = Point{"The request budget", "Each answer has the limit and what remains"}
)

// LifeCycle is what every scale-up and scale-down relies on.
var LifeCycle = []Point{
	createActions, boot, nameTaken, lookUp, createdOff, subnet, attachAgain, powerOn, relabel, gone, budget,
}
