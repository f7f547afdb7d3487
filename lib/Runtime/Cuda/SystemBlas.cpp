// Finds and loads NVIDIA's cuBLASLt.
//
// The driver does not bring it. Most machines have it from pip, beside PyTorch
// or JAX, in a folder that the loader does not search.

#include "Cuda/SystemBlas.h"

#include "dv/Runtime/Error.h"

#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>

using namespace dv::rt;
namespace fs = std::filesystem;

static std::string getEnvironment(const char *name) {
  const char *value = secure_getenv(name);
  return value ? value : "";
}

/// The package folder that dv itself was installed in, if any.
static void addOwnPackages(std::vector<fs::path> &folders) {
  Dl_info self{};
  if (!dladdr(reinterpret_cast<void *>(&getEnvironment), &self) ||
      !self.dli_fname)
    return;
  for (fs::path folder = self.dli_fname; folder.has_relative_path();
       folder = folder.parent_path())
    if (folder.filename().string().ends_with("-packages"))
      folders.push_back(folder);
}

static void addPackagesUnder(const fs::path &prefix,
                             std::vector<fs::path> &folders) {
  std::error_code error;
  for (fs::directory_iterator at(prefix / "lib", error), end; at != end;
       at.increment(error))
    if (at->path().filename().string().starts_with("python3"))
      for (const char *name : {"site-packages", "dist-packages"})
        folders.push_back(at->path() / name);
}

static std::vector<fs::path> listPackageFolders() {
  std::vector<fs::path> folders;
  addOwnPackages(folders);
  std::vector<fs::path> prefixes = {getEnvironment("VIRTUAL_ENV"),
                                    getEnvironment("CONDA_PREFIX")};
  std::istringstream path(getEnvironment("PATH"));
  for (std::string folder; std::getline(path, folder, ':');)
    prefixes.push_back(fs::path(folder).parent_path());
  prefixes.push_back(fs::path(getEnvironment("HOME")) / ".local");
  for (const fs::path &prefix : prefixes)
    if (prefix.is_absolute())
      addPackagesUnder(prefix, folders);
  return folders;
}

static std::string getBlasName(int major) {
  return join("libcublasLt.so.", major);
}

std::vector<std::string> cuda::findBlasFiles(int major) {
  std::vector<fs::path> folders;
  for (const fs::path &packages : listPackageFolders()) {
    // From CUDA 13 on, NVIDIA's packages share one folder.
    folders.push_back(packages / "nvidia" / join("cu", major) / "lib");
    folders.push_back(packages / "nvidia/cublas/lib");
  }
  for (fs::path toolkit :
       {getEnvironment("CUDA_HOME"), std::string("/usr/local/cuda")})
    for (const char *name : {"lib64", "lib"})
      folders.push_back(toolkit / name);

  std::vector<std::string> files;
  std::error_code ignored;
  for (const fs::path &folder : folders) {
    // What is loaded must not depend on the working directory.
    fs::path file = folder / getBlasName(major);
    if (file.is_absolute() && fs::exists(file, ignored))
      files.push_back(file);
  }
  return files;
}

static std::optional<cuda::Blas> openBlas(const std::string &path) {
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return std::nullopt;
  cuda::Blas loaded{};
  bool isComplete = true;
#define DV_BIND_BLAS(MEMBER, SYMBOL, ...)                                      \
  loaded.MEMBER =                                                              \
      reinterpret_cast<decltype(loaded.MEMBER)>(dlsym(library, #SYMBOL));      \
  isComplete = isComplete && loaded.MEMBER;
  DV_BLAS_FUNCTIONS(DV_BIND_BLAS)
#undef DV_BIND_BLAS
  if (isComplete)
    return loaded;
  dlclose(library);
  return std::nullopt;
}

std::optional<cuda::Blas> cuda::loadBlas(int driverVersion) {
  constexpr int kOldestRelease = 11;
  // Each major release needs a driver at least as new.
  for (int major = driverVersion / 1000; major >= kOldestRelease; --major) {
    if (std::optional<Blas> blas = openBlas(getBlasName(major)))
      return blas;
    for (const std::string &file : findBlasFiles(major))
      if (std::optional<Blas> blas = openBlas(file))
        return blas;
  }
  return std::nullopt;
}
