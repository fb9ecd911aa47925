/* Calls a Python function with the counting model paused.
 *
 * This is the only C that knows of Python. Through cffi, the pause and the resume would themselves
 * add two thousand instructions to each block, and Ctrl-C could come between the two. */
#include <Python.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../common/compiler.h"
#include "../counts/calls.h"

/* A process that never meets the model is spared the system calls. */
static bool may_be_modelled;

static int ask_model(enum model_request request)
{
    struct model_call call = {.request = request, .result = UNANSWERED};
    if (LOAD(may_be_modelled))
        ASK_MODEL(&call);
    return call.result;
}

static PyObject *call_first(PyObject *arguments, PyObject *keywords)
{
    PyObject *function = PyTuple_GetItem(arguments, 0);
    PyObject *rest = function ? PyTuple_GetSlice(arguments, 1, PY_SSIZE_T_MAX) : NULL;
    PyObject *result = rest ? PyObject_Call(function, rest, keywords) : NULL;
    Py_XDECREF(rest);
    return result;
}

static PyObject *call_first_again_on_error(PyObject *arguments, PyObject *keywords)
{
    PyObject *result = call_first(arguments, keywords);
    if (result)
        return result;
    PyObject *kind, *error, *traceback;
    PyErr_Fetch(&kind, &error, &traceback);
    Py_XDECREF(call_first(arguments, keywords));
    PyErr_Restore(kind, error, traceback);
    return NULL;
}

static PyObject *while_paused(PyObject *run(PyObject *, PyObject *), PyObject *arguments,
                              PyObject *keywords)
{
    int was_paused = ask_model(MODEL_PAUSE) == 1;
    PyObject *result = run(arguments, keywords);
    if (!was_paused)
        ask_model(MODEL_RESUME);
    return result;
}

static PyObject *call(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    return while_paused(call_first, arguments, keywords);
}

static PyObject *call_again_on_error(PyObject *Py_UNUSED(module), PyObject *arguments,
                                     PyObject *keywords)
{
    return while_paused(call_first_again_on_error, arguments, keywords);
}

static PyObject *expect_model(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments),
                              PyObject *Py_UNUSED(keywords))
{
    STORE(may_be_modelled, true);
    return Py_BuildValue("");
}

#define FUNCTION(name)                                                                             \
    {                                                                                              \
#name, (PyCFunction)(void (*)(void))name, METH_VARARGS | METH_KEYWORDS, NULL               \
    }
static PyMethodDef functions[] = {
    FUNCTION(call), FUNCTION(call_again_on_error), FUNCTION(expect_model), {0}};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "hwcount.kernel._uncounted",
                                 .m_methods = functions, .m_slots = slots};

PyMODINIT_FUNC PyInit__uncounted(void)
{
    struct model_call probe = {.request = MODEL_FIND_TRANSLATOR, .result = UNANSWERED};
    ASK_MODEL(&probe); /* `hwcount stat` may be running this process */
    if (probe.result != UNANSWERED)
        STORE(may_be_modelled, true);
    return PyModuleDef_Init(&definition);
}
