#include "model/frame.h"

#include <stepscope/text.h>

#include <algorithm>
#include <charconv>
#include <ranges>

namespace stepscope::detail {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// `words` has a space before and after each.
bool is_among(std::string_view word, std::string_view words) {
  return !word.empty() && contains(words, ' ' + std::string(word) + ' ');
}

Origin origin_of_package(std::string_view path, Origin otherwise) {
  const std::string_view name = path.substr(0, path.find_first_of("/."));
  if (is_among(name, " torch functorch torchgen triton ")) {
    return Origin::torch;
  }
  if (name == "stepscope") {
    return Origin::profiler;
  }
  // torch's traces leave out the folder that would show a module to be installed.
  constexpr std::string_view kWellKnown =
      " _collections_abc _weakrefset abc argparse ast asyncio base64 bisect codecs collections"
      " concurrent contextlib copy copyreg csv ctypes dataclasses datetime decimal dis encodings"
      " enum fnmatch fractions functools genericpath glob gzip hashlib heapq hmac http importlib"
      " inspect json linecache logging multiprocessing os pathlib pickle posixpath pprint queue"
      " random re runpy selectors shutil signal socket ssl statistics string subprocess tarfile"
      " tempfile textwrap threading tokenize traceback types typing urllib uuid warnings weakref"
      " zipfile"
      " IPython PIL _pytest accelerate apex cv2 deepspeed diffusers einops ignite ipykernel"
      " lightning lightning_fabric lightning_utilities numpy pandas peft pluggy pytorch_lightning"
      " ray scipy sglang sklearn sympy tensorboard timm tokenizers torchaudio torchmetrics"
      " torchvision tornado tqdm traitlets transformers typing_extensions vllm wandb xformers zmq ";
  return is_among(name, kWellKnown) ? Origin::library : otherwise;
}

/// Also where it is not installed, as in a build tree. A user's own folder may have our name.
bool is_our_module(std::string_view file) {
  const std::size_t slash = file.rfind('/');
  const std::string_view name = file.substr(slash + 1);
  if (file.substr(0, slash + 1).ends_with("/stepscope/")) {
    return name.starts_with('_') ||
           is_among(name, " profiler.py ignite.py lightning.py transformers.py ");
  }
  return name.starts_with("_stepscope_") || contains(file, "/_stepscope_layers/") ||
         contains(file, "/_stepscope_compiler/") ||
         file.ends_with("/stepscope-run/sitecustomize.py");
}

/// Made by `exec`, like a dataclass's methods and torch.compile's guards. So is `python -c`.
bool is_from_a_string(const Frame& frame) {
  const std::string& file = frame.location.file;
  return file.starts_with('<') && !file.starts_with("<stdin") && !contains(file, "python-input-");
}

}  // namespace

std::string frame_text(const Location& location) {
  return location.line > 0
             ? location.file + '(' + std::to_string(location.line) + "): " + location.function
             : location.function;
}

std::string spoken_place(const Location& location) {
  constexpr std::size_t kWidest = 80;
  const std::string function = shortened(printable(location.function), kWidest);
  return location.line > 0 ? printable(location.to_text()) + ", in " + function : function;
}

Frame parse_frame(std::string_view text) {
  const std::size_t close = text.rfind("): ");
  const std::size_t open = close != std::string_view::npos ? text.rfind('(', close) : close;
  std::int64_t line = 0;
  if (open != std::string_view::npos &&
      std::from_chars(&text[open + 1], &text[close], line).ptr == &text[close] && line > 0) {
    const std::string_view file = text.substr(0, open);
    return {.location = {.file = std::string(file),
                         .line = line,
                         .function = std::string(text.substr(close + 3))},
            .origin = origin_of_python_file(file)};
  }
  // A built-in function or a module. torch's own functions are methods of a type.
  const bool is_torchs = text.starts_with("nn.Module") || contains(text, " of Tensor ") ||
                         contains(text, " of Parameter ") || contains(text, " of type ") ||
                         contains(text, " of torch") || contains(text, " of PyCapsule ");
  return {.location = {.function = std::string(text)},
          .origin = is_torchs ? Origin::torch : Origin::system};
}

bool is_inductors_file(std::string_view file) {
  const std::string_view name = file.substr(file.rfind('/') + 1);
  return name.starts_with('c') && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == 52;
}

std::vector<Frame> parse_frames(std::string_view lines) {
  std::vector<Frame> frames;
  for (std::size_t end = 0; (end = lines.find('\n')) != std::string_view::npos;
       lines.remove_prefix(end + 1)) {
    frames.push_back(parse_frame(lines.substr(0, end)));
  }
  return frames;
}

Origin origin_of_python_file(std::string_view file) {
  if (is_our_module(file)) {
    return Origin::profiler;
  }
  if (file.starts_with("<eval_with_key>") || is_inductors_file(file)) {
    return Origin::torch;  // Generated code.
  }
  if (const std::size_t at = file.rfind("-packages/");
      at != std::string_view::npos &&
      (file.substr(0, at).ends_with("site") || file.substr(0, at).ends_with("dist"))) {
    return origin_of_package(file.substr(file.find('/', at) + 1), Origin::library);
  }
  if (file.starts_with("<frozen ") || contains(file, "/lib/python3") ||
      contains(file, "/lib64/python3")) {
    return Origin::library;
  }
  return origin_of_package(file, Origin::user);
}

bool takes_line_from(const Frame& inner, const Frame* outer) {
  if (outer == nullptr || outer->origin != Origin::user) {
    return inner.origin == Origin::user || inner.origin == Origin::library;
  }
  return inner.origin == Origin::user && (!is_from_a_string(inner) || is_from_a_string(*outer));
}

CallSite CallSite::of(std::span<const Frame> frames) {
  CallSite site;
  const Frame* line = nullptr;
  for (const Frame& frame : frames) {
    line = takes_line_from(frame, line) ? &frame : line;
  }
  site.location = line != nullptr ? std::optional(line->location) : std::nullopt;
  for (const Frame& frame : std::views::reverse(frames)) {
    site.stack.push_back(frame_text(frame.location));
  }
  return site;
}

}  // namespace stepscope::detail
