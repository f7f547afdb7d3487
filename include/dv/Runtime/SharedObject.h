// Native code loaded from memory.

#ifndef DV_RUNTIME_SHAREDOBJECT_H
#define DV_RUNTIME_SHAREDOBJECT_H

#include <string>
#include <string_view>

namespace dv::rt {

class SharedObject {
public:
  explicit SharedObject(std::string_view bytes);
  SharedObject(const SharedObject &) = delete;
  SharedObject &operator=(const SharedObject &) = delete;
  ~SharedObject();

  /// Null if there is no such symbol.
  void *find(const std::string &symbol) const;

private:
  /// Stays open, because the loader tells libraries apart by their path.
  int file;
  void *handle = nullptr;
};

} // namespace dv::rt

#endif // DV_RUNTIME_SHAREDOBJECT_H
