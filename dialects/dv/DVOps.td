// Every op of the dv dialect.

include "dv/DVArithmeticOps.td"
include "dv/DVModelOps.td"
include "dv/DVReplicaOps.td"
include "dv/DVVariableOps.td"
