package analysis

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
)

// checkMethods finds the framework's methods that need a deferred helper.
func (f *file) checkMethods() {
	tracks := func(node ast.Node) bool { return f.calls(node, tfguardPath, "Track") }
	for c := range f.top.Preorder((*ast.FuncDecl)(nil)) {
		method := c.Node().(*ast.FuncDecl)
		if method.Recv == nil || method.Body == nil || len(method.Body.List) == 0 {
			continue
		}
		name := c.Child(method.Name)
		switch {
		case f.implements(method, "resource", "Create") && !f.defersHelper(method.Body) && !contains(method.Body, tracks):
			f.report(name, "create", "a panic in Create would lose the object that it made: defer tfguard.RecoverCreate, and call tfguard.Track",
				func(x *fix) bool { return x.recoverCreate(method) })
		case f.implements(method, "action", "Invoke") && !f.recovers(method.Body):
			f.report(name, "invoke", "the framework runs Invoke on a goroutine of its own, where a panic kills the provider: defer tfguard.Recover",
				func(x *fix) bool {
					ctx, resp := x.nameParameters(method)
					x.appendAt(method.Body.Lbrace+1, fmt.Sprintf("defer %s.Recover(%s, &%s.Diagnostics)", x.use(tfguardPath), ctx, resp))
					return true
				})
		}
	}
}

// implements reports whether method is the named one of an interface of the
// framework: Name(context.Context, pkg.NameRequest, *pkg.NameResponse).
func (u *unit) implements(method *ast.FuncDecl, pkg, name string) bool {
	if method.Name.Name != name {
		return false
	}
	path, params := frameworkPath+"/"+pkg, u.info.TypeOf(method.Name).(*types.Signature).Params()
	return params.Len() == 3 && isContext(params.At(0).Type()) &&
		isType(params.At(1).Type(), path, name+"Request") && isPointerTo(params.At(2).Type(), path, name+"Response")
}

// nameParameters returns the names of a framework method's context and
// response, and gives them names if they have none.
func (x *fix) nameParameters(method *ast.FuncDecl) (ctx, resp string) {
	params := method.Type.Params.List
	if len(params[0].Names) > 0 {
		return x.nameParameter(method, params[0].Names[0], "ctx"), x.nameParameter(method, params[2].Names[0], "resp")
	}
	ctx, resp = unusedIn(method, "ctx"), unusedIn(method, "resp")
	for i, name := range []string{ctx, "_", resp} {
		x.insert(params[i].Pos(), name+" ")
	}
	return ctx, resp
}

func (x *fix) recoverCreate(method *ast.FuncDecl) bool {
	ctx, resp := x.nameParameters(method)
	tfguard := x.use(tfguardPath)
	deferred := fmt.Sprintf("defer %s.RecoverCreate(%s, &%s.Diagnostics, &%[3]s.State.Raw)", tfguard, ctx, resp)
	track := func(model string) string {
		return fmt.Sprintf("%s.Track(%s, &%s.State.Raw, %s)", tfguard, ctx, resp, model)
	}
	if model, declaration := x.modelOf(method); model != nil {
		x.appendAt(method.Body.Lbrace+1, deferred)
		x.appendAt(declaration.End(), track(types.ExprString(model)))
	} else {
		x.appendAt(method.Body.Lbrace+1, deferred+"\n"+track("nil"))
	}
	return true
}

// modelOf returns the pointer that Create reads its plan or its configuration
// into, and the statement that declares its variable. Of several, it takes the
// one that Create writes to the state, or else the first.
func (u *unit) modelOf(method *ast.FuncDecl) (model ast.Expr, declaration ast.Stmt) {
	// lastArgument returns that of a call to one of tfsdk's methods, and its variable.
	lastArgument := func(node ast.Node, methods ...string) (ast.Expr, *types.Var) {
		if !u.calls(node, frameworkPath+"/tfsdk", methods...) {
			return nil, nil
		}
		args := node.(*ast.CallExpr).Args
		return args[len(args)-1], u.local(withoutAddress(args[len(args)-1]))
	}
	for node := range ast.Preorder(method.Body) {
		target, v := lastArgument(node, "Plan.Get", "Config.Get")
		if v == nil {
			continue
		}
		i := slices.IndexFunc(method.Body.List, func(stmt ast.Stmt) bool {
			return within(v.Pos(), stmt) && v.Parent() == u.info.Scopes[method.Type]
		})
		saved := contains(method.Body, func(node ast.Node) bool {
			_, written := lastArgument(node, "State.Set")
			return written == v
		})
		if i >= 0 && saved {
			return target, method.Body.List[i]
		}
		if i >= 0 && model == nil {
			model, declaration = target, method.Body.List[i]
		}
	}
	return model, declaration
}
