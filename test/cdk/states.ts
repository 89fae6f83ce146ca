// Runs the part of the Amazon States Language that the job's state machine uses, and refuses any other field.
// Unlike an emulator, it needs only Node and lets a test fail, repeat and reorder steps. MiniStack runs the same machine in
// test/interop/ministack.test.ts.

const FIELDS = {
  Task: ["Resource", "Parameters", "Retry", "Catch", "ResultPath", "OutputPath"],
  Map: ["ItemReader", "ItemSelector", "ItemProcessor", "MaxConcurrency", "Catch", "ResultPath"],
  Choice: ["Choices", "Default"],
  Pass: ["Parameters"],
  Succeed: [],
  Fail: ["Error", "Cause"],
};

const failure = (name, message) => Object.assign(new Error(message), { name });
const matches = ({ ErrorEquals }, error) => ErrorEquals.includes("States.ALL") || ErrorEquals.includes(error.name);

function filled(template, input, context = {}) {
  const at = (path) =>
    path
      .split(".")
      .slice(1)
      .reduce(
        (value, name) => {
          if (!(name in value)) throw new Error(`${path} matches nothing.`);
          return value[name];
        },
        path.startsWith("$$") ? context : input,
      );
  return Object.fromEntries(
    Object.entries(template).map(([name, value]) => {
      if (name.endsWith(".$")) return [name.slice(0, -2), at(value)];
      return [name, typeof value === "object" ? filled(value, input, context) : value];
    }),
  );
}

function holds({ Variable, IsPresent, Next, ...others }, input) {
  if (Object.keys(others).length > 0)
    throw new Error(`A choice uses ${Object.keys(others)}, which is not interpreted.`);
  const names = Variable.split(".").slice(1);
  return IsPresent === (names.reduce((value, name) => value?.[name], input) !== undefined);
}

async function runTask(state, input, world) {
  if (!state.Resource.endsWith(":states:::lambda:invoke")) throw new Error(`Unknown resource ${state.Resource}.`);
  const { FunctionName, Payload } = filled(state.Parameters, input);
  const retries = new Map();
  for (;;) {
    try {
      return { Payload: await world.invoke(FunctionName, Payload) };
    } catch (error) {
      const retrier = state.Retry?.find((each) => matches(each, error));
      retries.set(retrier, (retries.get(retrier) ?? 0) + 1);
      if (!retrier || retries.get(retrier) > (retrier.MaxAttempts ?? 3)) throw error;
    }
  }
}

async function runMap({ ItemReader, ItemSelector, ItemProcessor, MaxConcurrency }, input, world) {
  const { Bucket, Key } = filled(ItemReader.Parameters, input);
  const waiting = (world.reorder ?? Array.from)(JSON.parse(await world.read(Bucket, Key)));
  const outputs = [];
  let failed = false;
  const lane = async () => {
    while (waiting.length > 0 && !failed) {
      const item = filled(ItemSelector, input, { Map: { Item: { Value: waiting.shift() } } });
      try {
        outputs.push(await execute(ItemProcessor, item, world));
      } catch {
        failed = true;
      }
    }
  };
  await Promise.all(Array.from({ length: MaxConcurrency }, lane));
  if (failed) throw failure("States.ExceedToleratedFailureThreshold", "An item failed.");
  return outputs;
}

/** `world` has `invoke(function, payload)`, `read(bucket, key)` and optionally `reorder(items)`. Retries do not wait. */
export async function execute({ StartAt, States }, input, world) {
  for (let [name, data] = [StartAt, input]; ; ) {
    const { Type, Next, End, ...state } = States[name];
    const unknown = Object.keys(state).filter((field) => !FIELDS[Type].includes(field));
    if (unknown.length > 0) throw new Error(`${name} uses ${unknown}, which is not interpreted.`);
    if (Type === "Fail") throw failure(state.Error, state.Cause);
    if (Type === "Succeed") return data;
    if (Type === "Choice") {
      name = state.Choices.find((rule) => holds(rule, data))?.Next ?? state.Default;
      continue;
    }
    const placed = ({ ResultPath = "$" }, result) =>
      ResultPath === null
        ? data
        : ResultPath === "$"
          ? result
          : { ...data, [/^\$\.(\w+)$/.exec(ResultPath)[1]]: result };
    try {
      const run = { Task: runTask, Map: runMap, Pass: () => filled(state.Parameters, data) }[Type];
      const output = placed(state, await run(state, data, world));
      data = state.OutputPath === null ? {} : output;
      if (End) return data;
      name = Next;
    } catch (error) {
      const catcher = state.Catch?.find((each) => matches(each, error));
      if (!catcher) throw error;
      [name, data] = [catcher.Next, placed(catcher, { Error: error.name, Cause: error.message })];
    }
  }
}

/** The definition in a template, with each reference replaced by what `resolve` gives. */
export function definitionIn(resources, resolve) {
  const { Properties } = Object.values(resources).find(({ Type }) => Type === "AWS::StepFunctions::StateMachine");
  const parts = Properties.DefinitionString["Fn::Join"][1];
  return JSON.parse(parts.map((part) => (typeof part === "string" ? part : resolve(part))).join(""));
}
