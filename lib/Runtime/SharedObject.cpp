// Native code loaded from memory.

#include "dv/Runtime/SharedObject.h"

#include "dv/Runtime/Error.h"

#include <cstring>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace dv::rt;

SharedObject::SharedObject(std::string_view bytes)
    : file(memfd_create("dv-kernels", MFD_CLOEXEC)) {
  if (file < 0)
    fail("cannot load the kernels: ", std::strerror(errno));
  bool written = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (written)
    handle =
        dlopen(join("/proc/self/fd/", file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle)
    return;
  std::string cause = written ? dlerror() : std::strerror(errno);
  close(file);
  fail("cannot load the kernels: ", cause);
}

SharedObject::~SharedObject() {
  dlclose(handle);
  close(file);
}

void *SharedObject::find(const std::string &symbol) const {
  return dlsym(handle, symbol.c_str());
}
