#pragma once

#include <memory>

namespace headgate {

// An object that serves one request after another, and keeps its memory or its connection in between.
class Recyclable {
public:
    // Its owner is done with it. It may be destroyed at once, unless it is the caller.
    virtual void recycle() = 0;

protected:
    ~Recyclable() = default;
};

struct Recycle {
    void operator()(Recyclable* object) const { object->recycle(); }
};

// Owns a Recyclable, and recycles it in place of deleting it.
template <class T>
using Pooled = std::unique_ptr<T, Recycle>;

}  // namespace headgate
