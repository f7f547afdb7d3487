// The passes over the dv dialect.

include "mlir/Pass/PassBase.td"

def PrunePass : Pass<"dv-prune", "::mlir::ModuleOp"> {
  let summary = "Keep the chosen entries and what they need";
  let description = [{
    Removes the other entries, ops whose results and effects nobody can see, and
    the functions, variables and tables that nothing then uses. An entry's
    writes stay unless `drop-unread-state` is set.

    With `--dv-prune=entries=kept`,

    ```mlir
    dv.variable @v = dense<1.0> : tensor<f32>
    func.func @f() { return }
    func.func @g() -> tensor<f32> {
      %v = dv.read @v : tensor<f32>
      return %v : tensor<f32>
    }
    dv.entry "kept" = @f [] -> []
    dv.entry "other" = @g [] -> ["v"]
    ```

    becomes

    ```mlir
    func.func @f() {
      return
    }
    dv.entry "kept" = @f [] -> []
    ```
  }];
  let options = [
    ListOption<"entries", "entries", "std::string",
               "The entries to keep; all by default">,
    Option<"dropUnreadState", "drop-unread-state", "bool", "false",
           "Remove writes that no kept output can observe">,
  ];
}

def DistributeEntriesPass : Pass<"dv-distribute-entries", "::mlir::ModuleOp"> {
  let summary = "Run each entry of an ordinary model on every replica";
  let description = [{
    Does what loading a model under a strategy does. An input whose first extent
    is dynamic is a batch and is split; every replica gets the others whole.
    Each replica reads and writes its own components. An output whose first
    extent is dynamic is gathered, and any other gains a leading axis with one
    entry for each replica.

    It refines shapes first. A module that already has a `dv.scope` is left alone,
    and a saved step whose replicas have not been recovered is refused.

    With `--dv-distribute-entries`,

    ```mlir
    func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = arith.negf %x : tensor<?xf32>
      return %y : tensor<?xf32>
    }
    dv.entry "f" = @f ["x"] -> ["y"]
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<?xf32>) -> tensor<?xf32> {
      %0 = dv.scope -> tensor<?xf32> {
        %1 = dv.split %arg0 : tensor<?xf32> -> !dv.per_replica<tensor<?xf32>>
        %2 = dv.run(%arg1 = %1 : !dv.per_replica<tensor<?xf32>>) -> !dv.per_replica<tensor<?xf32>> {
          %4 = arith.negf %arg1 : tensor<?xf32>
          dv.yield %4 : tensor<?xf32>
        }
        %3 = dv.gather %2 axis 0 : !dv.per_replica<tensor<?xf32>> -> tensor<?xf32>
        dv.yield %3 : tensor<?xf32>
      }
      return %0 : tensor<?xf32>
    }
    dv.entry "f" = @f ["x"] -> ["y"]
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::dv::graph::GraphDialect",
                           "::mlir::tensor::TensorDialect"];
}

def CheckReplicasPass : Pass<"dv-check-replicas", "::mlir::ModuleOp"> {
  let summary = "Warn of what is legal under a strategy but seldom meant";
  let description = [{
    Warns where the mirrors of an `on_write` variable can diverge, and where
    dividing an integer sum loses counts. It changes nothing. These are not
    in the op verifiers, which run after every pass and would repeat them.

    Each replica writes its own number to a mirror here, so the write gets W1:

    ```mlir
    dv.variable @v : tensor<i32>
    func.func @f() {
      dv.scope { dv.run {
        %id = dv.replica_id : tensor<i32>
        dv.assign @v, %id : tensor<i32>
      } }
      return
    }
    ```
  }];
}

def MergeComponentsPass : Pass<"dv-merge-components", "::mlir::ModuleOp"> {
  let summary = "Keep one copy of a saved variable where no call can tell";
  let description = [{
    A variable whose components provably stay equal becomes `identical`. A
    sync-on-read variable of which only the aggregate is ever read becomes `shared`
    if the replicas only add to it, and otherwise `identical`, with the aggregate of
    what they write.

    It looks at the whole module, so calls in a context must have been inlined. It
    leaves alone variables that have a handle, and those of a scope that leaves its
    number of replicas open.

    With `--dv-merge-components`,

    ```mlir
    dv.variable @total on_read sum = dense<10.0> : tensor<f32>
    func.func @f(%x: tensor<f32>) -> tensor<f32> {
      %y = dv.scope replicas 2 -> tensor<f32> {
        dv.run { dv.assign_add @total, %x : tensor<f32> }
        %total = dv.read @total : tensor<f32>
        dv.yield %total : tensor<f32>
      }
      return %y : tensor<f32>
    }
    ```

    becomes

    ```mlir
    dv.variable @total on_read sum shared = dense<1.000000e+01> : tensor<f32>
    ...
    ```
  }];
}

def ResolveReadsPass : Pass<"dv-resolve-reads", "::mlir::ModuleOp"> {
  let summary = "Write out the aggregation of each sync-on-read read";
  let description = [{
    Across replicas, a read of an `on_read` variable becomes a read of each
    component and a `dv.reduce`, or a read of component 0 for `only_first_replica`.
    The number of replicas stays open.

    Mirrors, variables with one copy, named components and the replicas' own reads
    aggregate nothing, and are left alone. So is a read outside every scope. The two
    passes that remove contexts resolve whatever is left.

    With `--dv-resolve-reads`,

    ```mlir
    dv.variable @total on_read sum = dense<10.0> : tensor<f32>
    func.func @f(%x: tensor<f32>) -> tensor<f32> {
      %y = dv.scope -> tensor<f32> {
        dv.run { dv.assign_add @total, %x : tensor<f32> }
        %total = dv.read @total : tensor<f32>
        dv.yield %total : tensor<f32>
      }
      return %y : tensor<f32>
    }
    ```

    becomes

    ```mlir
    dv.variable @total on_read sum = dense<1.000000e+01> : tensor<f32>
    func.func @f(%arg0: tensor<f32>) -> tensor<f32> {
      %0 = dv.scope -> tensor<f32> {
        dv.run {
          dv.assign_add @total, %arg0 : tensor<f32>
        }
        %1 = dv.update -> !dv.per_replica<tensor<f32>> {
          %3 = dv.read @total[own] : tensor<f32>
          dv.yield %3 : tensor<f32>
        }
        %2 = dv.reduce sum %1 : !dv.per_replica<tensor<f32>> -> tensor<f32>
        dv.yield %2 : tensor<f32>
      }
      return %0 : tensor<f32>
    }
    ```
  }];
}

def ExpandReplicasPass : Pass<"dv-expand-replicas", "::mlir::ModuleOp"> {
  let summary = "Unroll every replica context for a given number of replicas";
  let description = [{
    Each variable becomes one plain variable per component, and each context its
    body, repeated op by op. No context, collective or per-replica value remains.
    Sums, means and splits are left as dv's own arithmetic ops. With one replica the
    result is the program without distribution.

    A scope that fixes its number of replicas keeps it. Calls inside a context must
    have been inlined. The pass warns where one replica does not mean what several
    did.

    With `--dv-expand-replicas=replicas=2`,

    ```mlir
    dv.variable @total on_read sum = dense<10.0> : tensor<f32>
    func.func @f(%x: tensor<f32>) -> tensor<f32> {
      %y = dv.scope -> tensor<f32> {
        dv.run { dv.assign_add @total, %x : tensor<f32> }
        %total = dv.read @total : tensor<f32>
        dv.yield %total : tensor<f32>
      }
      return %y : tensor<f32>
    }
    ```

    becomes

    ```mlir
    dv.variable @total = dense<5.000000e+00> : tensor<f32>
    dv.variable @"total/replica_1" = dense<5.000000e+00> : tensor<f32>
    func.func @f(%arg0: tensor<f32>) -> tensor<f32> {
      dv.assign_add @total, %arg0 : tensor<f32>
      dv.assign_add @"total/replica_1", %arg0 : tensor<f32>
      %0 = dv.read @total : tensor<f32>
      %1 = dv.read @"total/replica_1" : tensor<f32>
      %2 = dv.combine sum %0, %1 : tensor<f32>
      return %2 : tensor<f32>
    }
    ```
  }];
  let options = [
    Option<"replicas", "replicas", "unsigned", "1", "The number of replicas">,
  ];
  let dependentDialects = ["::dv::DVDialect", "::mlir::tensor::TensorDialect"];
}

def KeepOneReplicaPass : Pass<"dv-keep-one-replica", "::mlir::ModuleOp"> {
  let summary = "Leave the program of one replica, with collectives";
  let description = [{
    The alternative to `--dv-expand-replicas` for an engine that runs the replicas
    itself. Each variable becomes this replica's component, and what crosses
    replicas becomes `dv.peer_*` ops. An input that is only split is marked
    `dv.share`, and becomes this replica's part of the batch.

    Calls inside a context must have been inlined. It refuses a `shared` variable
    that the replicas write, and a variable that has a handle.

    With `--dv-keep-one-replica=replicas=2`,

    ```mlir
    dv.variable @total on_read sum = dense<10.0> : tensor<f32>
    func.func @f(%x: tensor<f32>) -> tensor<f32> {
      %y = dv.scope -> tensor<f32> {
        dv.run { dv.assign_add @total, %x : tensor<f32> }
        %total = dv.read @total : tensor<f32>
        dv.yield %total : tensor<f32>
      }
      return %y : tensor<f32>
    }
    ```

    becomes

    ```mlir
    dv.variable @total = dense<5.000000e+00> : tensor<f32>
    func.func @f(%arg0: tensor<f32>) -> tensor<f32> {
      dv.assign_add @total, %arg0 : tensor<f32>
      %0 = dv.read @total : tensor<f32>
      %1 = dv.peer_sum %0 of 2 : tensor<f32>
      return %1 : tensor<f32>
    }
    ```
  }];
  let options = [
    Option<"replicas", "replicas", "unsigned", "2", "The number of replicas">,
  ];
  let dependentDialects = ["::dv::DVDialect", "::mlir::tensor::TensorDialect"];
}

def SpellArithmeticPass : Pass<"dv-spell-arithmetic", "::mlir::ModuleOp"> {
  let summary = "Replace dv's arithmetic ops by the client's";
  let description = [{
    The replica passes know no client's ops, so this one comes after them. It writes
    TensorFlow nodes (`graph`), `arith`, `tensor` and `scf` (`upstream`), or
    StableHLO. By default it writes nodes if the module has some or has no
    arithmetic of its own, and else StableHLO if the module has that.

    `upstream` and `stablehlo` need ranks. `upstream` also refuses collectives, and
    sums of unsigned or complex numbers.

    With `--dv-spell-arithmetic=dialect=upstream`,

    ```mlir
    func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
      %sum = dv.combine sum %a, %b : tensor<4xf32>
      return %sum : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
      %0 = arith.addf %arg0, %arg1 : tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    ```
  }];
  let options = [
    Option<"dialect", "dialect", "std::string", "",
           "graph, upstream or stablehlo; by default, the module's own">,
  ];
  let dependentDialects = ["::dv::graph::GraphDialect",
    "::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
}

def StripDevicesPass : Pass<"dv-strip-devices", "::mlir::ModuleOp"> {
  let summary = "Remove device names and colocation";
  let description = [{
    Applies to the ops of every dialect. It refuses a function whose replicas
    have not been recovered, since only the devices tell them apart.

    With `--dv-strip-devices`,

    ```mlir
    func.func @f(%x: tensor<f32>) -> tensor<f32> {
      %y = arith.negf %x {dv.device = "/job:worker/device:GPU:1"} : tensor<f32>
      return %y : tensor<f32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<f32>) -> tensor<f32> {
      %0 = arith.negf %arg0 : tensor<f32>
      return %0 : tensor<f32>
    }
    ```
  }];
}

def FoldCapturesPass : Pass<"dv-fold-captures", "::mlir::ModuleOp"> {
  let summary = "Turn unwritten variables into constants, and fold what follows";
  let description = [{
    Freezes each variable that nothing writes and that has no handle. Then it folds
    small constants, takes the branches whose conditions are known and drops writes
    of a variable's own value, until no more variables freeze. So a `trainable` flag
    takes its branch with it, in any dialect whose ops have folders.

    Written variables stay state. Weights stay in their file, and an op that would
    fail is left to fail when it runs.

    With `--dv-fold-captures`,

    ```mlir
    dv.variable @training = dense<false> : tensor<i1>
    dv.variable @mean = dense<3.0> : tensor<f32>
    func.func @f(%x: tensor<f32>) -> tensor<f32> {
      %stored = dv.read @training : tensor<i1>
      %training = tensor.extract %stored[] : tensor<i1>
      scf.if %training { dv.assign @mean, %x : tensor<f32> }
      %mean = dv.read @mean : tensor<f32>
      return %mean : tensor<f32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<f32>) -> tensor<f32> {
      %0 = dv.constant dense<3.000000e+00> : tensor<f32>
      return %0 : tensor<f32>
    }
    ```
  }];
  let options = [
    Option<"freeze", "freeze", "bool", "true",
           "Freeze variables; without it, fold constants and refine shapes">,
  ];
  let dependentDialects = ["::dv::DVDialect", "::dv::graph::GraphDialect",
                           "::mlir::tensor::TensorDialect"];
}

def RefineShapesPass : Pass<"dv-refine-shapes", "::mlir::ModuleOp"> {
  let summary = "Give each value the most exact type that can be inferred";
  let description = [{
    TensorFlow's nodes get their shapes from their rules, and a function that
    nothing calls gets the types of what it returns. The results of an op that has
    no rule keep their types.

    With `--dv-refine-shapes`,

    ```mlir
    func.func @f(%x: tensor<?x3xf32>) -> tensor<*xf32> {
      %y = graph.op "Exp"(%x) : (tensor<?x3xf32>) -> tensor<*xf32>
      return %y : tensor<*xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<?x3xf32>) -> tensor<?x3xf32> {
      %0 = graph.op "Exp"(%arg0) : (tensor<?x3xf32>) -> tensor<?x3xf32>
      return %0 : tensor<?x3xf32>
    }
    ```
  }];
  let dependentDialects = ["::dv::graph::GraphDialect"];
}

def PlaceHostPass : Pass<"dv-place-host", "::mlir::ModuleOp"> {
  let summary = "Mark the ops that run on the host";
  let description = [{
    An op gets `dv.host` if it takes or gives strings, resources or variants, if
    its placement interface asks for the host, or if it is integer arithmetic on
    what the host has anyway: the results of host ops, scalar inputs and
    variables, and whatever loops and branches carry of those. Any other op may
    go to a device.

    With `--dv-place-host`,

    ```mlir
    func.func @f(%text: tensor<?x!dv.string>) -> tensor<?xf32> {
      %x = graph.op "StringToNumber"(%text) : (tensor<?x!dv.string>) -> tensor<?xf32>
      %y = graph.op "Exp"(%x) : (tensor<?xf32>) -> tensor<?xf32>
      return %y : tensor<?xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<?x!dv.string>) -> tensor<?xf32> {
      %0 = graph.op "StringToNumber"(%arg0) attributes {dv.host} : (tensor<?x!dv.string>) -> tensor<?xf32>
      %1 = graph.op "Exp"(%0) : (tensor<?xf32>) -> tensor<?xf32>
      return %1 : tensor<?xf32>
    }
    ```
  }];
  let options = [
    Option<"explain", "explain", "bool", "false",
           "Give the reason for each decision in a remark">,
  ];
}
