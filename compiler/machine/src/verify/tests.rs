use crystal_core::Prim;
use crystal_value::Type;

use crate::*;

/// `\+ [A[i] | 0 <= i < ||A||]`
fn sum() -> Program {
    let mut builder = Builder::new(Program::default());
    let tuple = builder.program.new_reg(Kind::Value(Type::tuple(Type::Int)), Some("A".into()));
    let body = builder.block(|builder| {
        let (size, port) = (builder.size(tuple), builder.port());
        let axis = builder.axis_below(size);
        let body = builder.block(|builder| {
            let values = builder.fetch(tuple, axis.index.into());
            builder.push(Vec::new(), Op::Send { port, values });
            Vec::new()
        });
        let body = builder.block(|builder| {
            builder.push(Vec::new(), Op::Forall { axis, body });
            Vec::new()
        });
        let collector = Collector::Merge { merge: Merge::Leafwise(vec![Prim::Add]), grouping: Grouping::Free };
        builder.value(Op::Collect { port, collector, body }, &Type::record([Type::Bool, Type::Int])).split_off(1)
    });
    let mut program = builder.program;
    program.main = program.new_proc(Proc { name: "main".into(), params: vec![tuple], captures: Vec::new(), body });
    (program.inputs, program.outputs) = (vec![Type::tuple(Type::Int)], vec![Type::Int]);
    program
}

/// The first line of what the verifier says once each step of the sum has been given to `damage`.
fn fault(mut damage: impl FnMut(&mut Step)) -> String {
    let mut program = sum();
    program.procs[0].body.walk_mut(&mut damage);
    verify(&program).expect_err("the program is damaged").lines().take(1).collect()
}

#[test]
fn a_sound_program_passes_and_prints() {
    assert_eq!(verify(&sum()), Ok(()));
    let text = "\
proc main.0(A.0: [int]) {
  %1: int = size A.0
  %4: bool, %5: int = collect port0 merge add, any grouping {
    forall 0 <= %2 < %1 {
      %3: int = fetch A.0[%2]
      send port0 %3
    }
  }
  yield %5
}
";
    assert_eq!(sum().to_string(), text);
}

#[test]
fn a_local_computation_may_not_read_other_processors() {
    let fault = fault(|step| {
        if let Op::Fetch { source, index, .. } = step.op {
            step.op = Op::Compute { prim: Prim::Add, args: vec![source.into(), index], checked: true };
        }
    });
    assert_eq!(fault, "a local computation reads A.0, which is on other processors, with no communication");
}

#[test]
fn a_register_is_defined_once() {
    let fault = fault(|step| {
        if let Op::Fetch { .. } = step.op {
            step.results = vec![Reg(1)];
        }
    });
    assert_eq!(fault, "%1 is defined twice");
}

#[test]
fn a_register_is_not_visible_outside_its_block() {
    let mut program = sum();
    program.procs[0].body.results = vec![Reg(3).into()];
    assert_eq!(verify(&program).unwrap_err(), "%3 is not visible\n  in proc main.0");
}

#[test]
fn a_message_fits_an_open_port() {
    let sending = |port, value: Atom| {
        fault(|step| {
            if let Op::Send { .. } = step.op {
                step.op = Op::Send { port, values: vec![value] };
            }
        })
    };
    assert_eq!(sending(Port(1), 1.into()), "the port is not open");
    assert_eq!(sending(Port(0), true.into()), "the message: (bool) where (int) is wanted");
}

#[test]
fn captures_are_listed_and_visible_at_each_call() {
    let mut program = sum();
    let body = Block { steps: Vec::new(), results: vec![Reg(2).into()] };
    let proc = program.new_proc(Proc { name: "index".into(), body, ..Proc::default() });
    program.procs[0].body.walk_mut(&mut |step| {
        if let Op::Fetch { .. } = step.op {
            step.op = Op::Call { proc, args: Vec::new() };
        }
    });
    assert_eq!(verify(&program).unwrap_err(), "%2 is not visible\n  in proc index.1");
    program.find_captures();
    assert_eq!(verify(&program), Ok(()));
    program.procs[0].body.steps[0].op = Op::Call { proc, args: Vec::new() };
    assert!(verify(&program).unwrap_err().starts_with("%2 is not visible, but index.1 captures it"));
}
