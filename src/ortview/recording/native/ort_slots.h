/* Positions in OrtApi, ONNX Runtime's table of functions. It only ever grows at its end. */
enum slot {
  CreateSession = 7,
  CreateSessionFromArray = 8,
  Run = 9,
  CreateSessionOptions = 10,
  CloneSessionOptions = 12,
  EnableProfiling = 14,
  DisableProfiling = 15,
  CreateRunOptions = 39,
  AllocatorAlloc = 75,
  AllocatorFree = 76,
  GetAllocatorWithDefaultOptions = 78,
  ReleaseStatus = 93,
  ReleaseSession = 95,
  ReleaseRunOptions = 97,
  ReleaseSessionOptions = 100,
  SessionEndProfiling = 110,
  AddSessionConfigEntry = 130,
  RunWithBinding = 133,
  CreateSessionWithPrepackedWeightsContainer = 168,
  CreateSessionFromArrayWithPrepackedWeightsContainer = 169,
  RunAsync = 260,                  /* from API version 16 */
  RunOptionsEnableProfiling = 415, /* from API version 25 */
  RunOptionsDisableProfiling = 416,
};
