// Reports, in the JSON that wire.h describes.
#include <stdarg.h>
#include <stdio.h>
#include <unwind.h>

#include "memory.h"

namespace offstride {

void append(char* bytes, size_t capacity, size_t* size, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const size_t added = vsnprintf(bytes + *size, capacity - *size, format, arguments);
  va_end(arguments);
  *size = added < capacity - *size ? *size + added : capacity - 1;
}

namespace {

using Json = Text<4096>;

constexpr int kMaxFrames = 24;
// Starts the last line that a dying worker prints, and the message of one that refuses the source.
// The rest is a FAULT, whose addresses the supervisor turns into a line.
constexpr char kLastWords[] = "\036offstride:";

// An address in a report lies inside its instruction, where a return address lies after it.
struct Frames {
  uintptr_t pcs[kMaxFrames];
  int count;
};

bool unwinding;

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
  Frames& frames = *static_cast<Frames*>(data);
  int exact = 0;
  const uintptr_t pc = _Unwind_GetIPInfo(context, &exact);
  if (pc != 0 && pc < reinterpret_cast<uintptr_t>(etext)) frames.pcs[frames.count++] = pc - !exact;
  return frames.count == kMaxFrames ? _URC_END_OF_STACK : _URC_NO_REASON;
}

Frames frames_of(const Access& access) {
  Frames frames{{access.pc - 1}, access.pc != 0};
  // On a smashed stack the unwinder faults, and the report of that fault does without it.
  if (access.here && !unwinding) {
    unwinding = true;
    _Unwind_Backtrace(add_frame, &frames);
    unwinding = false;
  }
  if (access.kernel && frames.count < kMaxFrames) frames.pcs[frames.count++] = grid.launch_pc - 1;
  return frames;
}

void add_string(Json& json, const char* key, const char* text) {
  OFFSTRIDE_APPEND(json, "\"%s\":\"", key);
  for (int i = 0; text[i] && i < 600 && json.size + 2 < sizeof json.bytes; ++i) {
    if (text[i] == '"' || text[i] == '\\') json.bytes[json.size++] = '\\';
    json.bytes[json.size++] = static_cast<unsigned char>(text[i]) < ' ' ? ' ' : text[i];
  }
  OFFSTRIDE_APPEND(json, "\",");
}

void add_access(Json& json, const Access& access) {
  OFFSTRIDE_APPEND(json, "{\"pcs\":[");
  const Frames frames = frames_of(access);
  for (int i = 0; i < frames.count; ++i) OFFSTRIDE_APPEND(json, "%s%lu", i ? "," : "", frames.pcs[i]);
  OFFSTRIDE_APPEND(json, "],");
  if (access.kernel) {
    const Extent3 block = unflatten(access.block, gridDim), thread = unflatten(access.thread, blockDim);
    add_string(json, "kernel", access.kernel);
    OFFSTRIDE_APPEND(json, "\"thread\":\"block (%u, %u, %u) thread (%u, %u, %u)\",", block.x, block.y, block.z, thread.x, thread.y, thread.z);
  }
  if (const Region* region = access.region) {
    add_string(json, "memory", name_of(*region).bytes);
    if (region->buffer >= 0)
      OFFSTRIDE_APPEND(json, "\"at\":{\"buffer\":%d,\"offset\":%ld},", region->buffer, int64_t(access.address - region->begin));
  }
  OFFSTRIDE_APPEND(json, "\"bytes\":%ld,\"write\":%s}", int64_t(access.size), access.write ? "true" : "false");
}

void write_fault(Json& json, const char* kind, const char* cause, const char* detail, const Access& access, const Access* other) {
  json.clear();
  OFFSTRIDE_APPEND(json, "{\"step\":%d,", job.step);
  add_string(json, "kind", kind);
  add_string(json, "cause", cause);
  add_string(json, "detail", detail);
  OFFSTRIDE_APPEND(json, "\"access\":");
  add_access(json, access);
  if (other) {
    OFFSTRIDE_APPEND(json, ",\"other\":");
    add_access(json, *other);
  }
  OFFSTRIDE_APPEND(json, "}");
}

[[noreturn]] void end_worker(int ending, const char* message) {
  offstride_wire_end(&job.wire, ending, message);
  _exit(0);
}

}  // namespace

Access access_here(uintptr_t pc) {
  return {pc, true, grid.kernel, grid.block, grid.current ? grid.current->thread : 0, nullptr, 0, 0, false};
}

Access access_by(const Fiber& fiber) { return {fiber.pc, false, grid.kernel, grid.block, fiber.thread, nullptr, 0, 0, false}; }

void note_writer(const Access& access) {
  job.writer.clear();
  add_access(job.writer, access);
}

void suspect(const char* kind, const char* cause, const char* detail, const Access& access, const Access* other) {
  if (job.suspect.size == 0) write_fault(job.suspect, kind, cause, detail, access, other);
}

void fail(const char* kind, const char* cause, const char* detail, const Access& access, const Access* other) {
  if (!job.record) die(kind, cause, detail, access.pc);
  write_fault(job.fault, kind, cause, detail, access, other);
  end_job(OFFSTRIDE_WIRE_FAULTED);
}

void end_job(int status) {
  if (!job.record) offstride_unsupported("so much work in a static initializer");
  job.status = status;
  _longjmp(job.end, 1);
}

void die(const char* kind, const char* cause, const char* detail, uintptr_t pc) {
  // If this faults while unwinding, the first account is the true one.
  static struct {
    const char *kind, *cause, *detail;
    uintptr_t pc;
  } first;
  if (!first.kind) first = {kind, cause, detail, pc};
  write_fault(job.fault, first.kind, first.cause, first.detail, access_here(first.pc ? first.pc + 1 : 0), nullptr);
  fflush_unlocked(stdout);
  dprintf(STDERR_FILENO, "%s%s", kLastWords, job.fault.bytes);
  _exit(1);
}

void refuse_source(const char* what, uintptr_t pc) {
  write_fault(job.fault, "", "", what, access_here(pc), nullptr);
  Text<sizeof(Json) + sizeof kLastWords> message;
  OFFSTRIDE_APPEND(message, "%s%s", kLastWords, job.fault.bytes);
  end_worker(OFFSTRIDE_WIRE_SOURCE_ERROR, message.bytes);
}

void give_up(const char* message) { end_worker(OFFSTRIDE_WIRE_UNUSABLE, message); }

void out_of_memory(const char* what) {
  Text<300> message;
  OFFSTRIDE_APPEND(message, "the host device cannot map memory for %s: check `ulimit -v`, and that vm.overcommit_memory is not 2", what);
  give_up(message.bytes);
}

void publish_result() {
  static Report report;
  report.size = 1;
  report.bytes[0] = '{';
  if (job.fault.size) OFFSTRIDE_APPEND(report, "\"fault\":%s,", job.fault.bytes);
  if (job.suspect.size) OFFSTRIDE_APPEND(report, "\"suspect\":%s,", job.suspect.bytes);
  if (job.writer.size) OFFSTRIDE_APPEND(report, "\"writer\":%s,", job.writer.bytes);
  append_coverage(report);
  report.bytes[report.size - 1] = '}';
  job.record->kernels = job.kernels;
  job.record->cost = steps;
  job.record->partial = job.partial;
  offstride_wire_finish(&job.wire, job.record, job.status, report.bytes, report.size == 1 ? 0 : report.size);
}

void refuse_launch(uintptr_t pc, const char* cause, const char* detail) { fail("launch-error", cause, detail, access_here(pc)); }

void barriers_diverge(const Fiber& first, uintptr_t pc) {
  const Access other = access_by(first);
  fail("divergent-barrier", "different barriers", "waits at a barrier while another thread of the block waits at a different one",
       access_here(pc), &other);
}

uint64_t absent_lane(const Fiber& reader, int lane) {
  if (job.suspect.size == 0) {
    Text<100> detail;
    OFFSTRIDE_APPEND(detail, "shuffles from lane %d, which takes no part in the shuffle", lane);
    suspect("divergent-barrier", "absent lane", detail.bytes, access_by(reader));
  }
  return job.dirt * uint64_t{0x0101010101010101};
}

}  // namespace offstride

using namespace offstride;

int offstride_last_error(bool) { return 0; }  // What would set it is a fault.

void offstride_unsupported(const char* what) noexcept { refuse_source(what, OFFSTRIDE_CALLER); }

void offstride_trap() noexcept { fail("crash", "trap", "calls __trap", access_here(OFFSTRIDE_CALLER)); }

extern "C" [[noreturn]] void offstride___assert_fail(const char* condition, const char*, unsigned, const char*) {
  Text<500> detail;
  OFFSTRIDE_APPEND(detail, "fails the assertion %s", condition);
  fail("crash", "assert", detail.bytes, access_here(OFFSTRIDE_CALLER));
}
